package harness

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr/funcr"
	"k8s.io/client-go/rest"

	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/manifests"
	"github.com/refit-operator/refit/test/internal/cluster"
)

// FirstVersion is the operator's version unless a test gives another.
const FirstVersion = "0.1.0"

const shownLogLines = 30

// Setup describes an operator. By default it serves the case's namespace alone, and trusts it.
type Setup struct {
	Version string
	// Charts are added to the built-in catalog.
	Charts []fs.FS
	// Untrusted gives releases the edit role instead of the operator's permissions.
	Untrusted bool
	// Wrap comes between the operator and the API server.
	Wrap func(http.RoundTripper) http.RoundTripper
	// Tune changes any other option.
	Tune func(*operator.Options)
}

// Operator is a running operator.
type Operator struct {
	c      *Case
	cancel context.CancelFunc
	done   chan error
	stop   sync.Once

	mu  sync.Mutex
	log strings.Builder
}

// Run starts an operator with the given charts.
func (c *Case) Run(charts ...fs.FS) *Operator { return c.Start(Setup{Charts: charts}) }

// Start starts an operator. It stops with the test, which on failure shows its log.
func (c *Case) Start(setup Setup) *Operator {
	o := &Operator{c: c, done: make(chan error, 1)}
	options := operator.Options{WatchNamespaces: []string{c.Namespace}, ProbeAddress: "0", MetricsAddress: "0", LeaderElectionID: "refit"}
	options.Name, options.Version, options.Namespace = "refit", cmp.Or(setup.Version, FirstVersion), c.Namespace
	options.Charts = append([]fs.FS{manifests.Charts}, setup.Charts...)
	options.Log = funcr.New(func(_, line string) {
		o.mu.Lock()
		defer o.mu.Unlock()
		fmt.Fprintln(&o.log, time.Now().Format("15:04:05.000"), line)
	}, funcr.Options{})
	if !setup.Untrusted {
		options.TrustedNamespaces = []string{c.Namespace}
	}
	if setup.Tune != nil {
		setup.Tune(&options)
	}
	config := c.OperatorConfig()
	config.Wrap(setup.Wrap)
	var ctx context.Context
	ctx, o.cancel = context.WithCancel(context.Background())
	go func() { o.done <- operator.Run(ctx, config, options) }()
	c.T.Cleanup(func() {
		if lines := strings.Split(o.Log(), "\n"); c.T.Failed() && ctx.Err() == nil {
			c.T.Logf("the log of operator %s ends:\n%s", options.Version, strings.Join(lines[max(len(lines)-shownLogLines, 0):], "\n"))
		}
		o.Stop()
	})
	return o
}

// OperatorConfig authenticates as the case's operator, whose requests Requests finds.
func (c *Case) OperatorConfig() *rest.Config { return c.UserConfig(c.operatorUser(), "system:masters") }

func (c *Case) operatorUser() string { return "operator-" + c.Namespace }

// Stop ends the operator and waits for that.
func (o *Operator) Stop() {
	o.stop.Do(func() {
		o.cancel()
		if err := <-o.done; err != nil && !strings.Contains(err.Error(), context.Canceled.Error()) {
			o.c.T.Errorf("the operator failed: %v", err)
		}
	})
}

// Log returns what the operator has logged.
func (o *Operator) Log() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.log.String()
}

// Requests returns, from the audit log, what the case's operators have asked since a time, watches and leases aside.
func (c *Case) Requests(since time.Time) []cluster.AuditEvent {
	c.T.Helper()
	events, err := c.Audit(since)
	c.Must(err)
	return slices.DeleteFunc(slices.Clone(events), func(event cluster.AuditEvent) bool {
		return event.User != c.operatorUser() || event.Verb == "watch" || event.Resource == "leases"
	})
}

// ChildWrites returns those of Requests that changed, or tried to change, anything but the release and its events.
func (c *Case) ChildWrites(since time.Time) []cluster.AuditEvent {
	c.T.Helper()
	return slices.DeleteFunc(c.Requests(since), func(event cluster.AuditEvent) bool {
		return IsRead(event) || event.DryRun || event.Resource == "chartreleases" || event.Resource == "events" || event.Group == "authorization.k8s.io"
	})
}

// IsRead reports whether a request is a get or a list.
func IsRead(event cluster.AuditEvent) bool { return event.Verb == "get" || event.Verb == "list" }

// None returns an error that lists requests, or nil if there are none.
func None(requests []cluster.AuditEvent) error {
	if len(requests) == 0 {
		return nil
	}
	var lines []string
	for _, r := range requests {
		lines = append(lines, fmt.Sprintf("%s %s %s dryRun=%t %d", r.Time.Format("15:04:05.000"), r.Verb, r.Path, r.DryRun, r.Code))
	}
	return fmt.Errorf("%d requests:\n\t%s", len(requests), strings.Join(lines, "\n\t"))
}
