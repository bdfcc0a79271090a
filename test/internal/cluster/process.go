package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// tethered runs its arguments, and kills their process group when descriptor 3
// reaches its end. The kernel closes the other side however its owner dies.
const tethered = `(read -r _ <&3; kill -KILL 0) & exec "$@" 3<&-`

type process struct {
	name   string
	args   []string
	log    string
	tether *os.File
	exited chan struct{}
}

// run starts one of the cluster's programs, logging to a file named after it.
func (c *Cluster) run(name string, args ...string) error {
	p := &process{name: name, args: args, log: c.path(name + ".log"), exited: make(chan struct{})}
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	childEnd, parentEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childEnd.Close()
	p.tether = parentEnd

	cmd := exec.Command("/bin/sh", append([]string{"-c", tethered, name, c.programs[name]}, args...)...)
	// No proxy, ETCD_ or KWOK_ setting of the user's applies. Fewer collections
	// trade memory for the processor time that tests are short of.
	cmd.Env = []string{"HOME=" + c.opts.Dir, "GOGC=200"}
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, []*os.File{childEnd}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		_ = parentEnd.Close()
		return fmt.Errorf("starting %s: %w", name, err)
	}
	go func() {
		_ = cmd.Wait() // Any exit is a failure or a kill, and the log says which.
		close(p.exited)
	}()
	c.processes[name] = p
	c.onStop(p.kill)
	return nil
}

func (p *process) kill() {
	_ = p.tether.Close()
	<-p.exited
}

// failure is nil while the process runs, and then quotes the end of its log.
func (p *process) failure() error {
	select {
	case <-p.exited:
		log, _ := os.ReadFile(p.log)
		return fmt.Errorf("%s exited; its log ends:\n%s", p.name, log[max(0, len(log)-2000):])
	default:
		return nil
	}
}
