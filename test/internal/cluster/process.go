package cluster

import (
	"fmt"

	"github.com/refit-operator/refit/test/internal/process"
)

// component is one of the cluster's binaries.
type component struct {
	*process.Process
	args []string
}

// run starts a component, logging to a file named after it.
func (c *Cluster) run(name string, args ...string) error {
	return c.supervise(name, process.Command{
		Argv: append([]string{c.binaries[name]}, args...),
		// No proxy, ETCD_ or KWOK_ setting of the user's applies. Fewer collections
		// trade memory for the processor time that tests are short of.
		Env: []string{"HOME=" + c.opts.Dir, "GOGC=200"},
	})
}

func (c *Cluster) supervise(name string, command process.Command) error {
	started, err := command.Start(c.path(name + ".log"))
	if err != nil {
		return err
	}
	c.components[name] = component{started, command.Argv[1:]}
	c.onStop(started.Kill)
	return nil
}

// failure is nil while all components run, and then quotes the end of a log.
func (c *Cluster) failure() error {
	for name, running := range c.components {
		select {
		case <-running.Exited:
			return fmt.Errorf("%s exited; its log ends:\n%s", name, running.LogTail())
		default:
		}
	}
	return nil
}
