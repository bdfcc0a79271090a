package cluster

import (
	"bufio"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	auditPolicyFile = "audit-policy.yaml"
	auditLogFile    = "audit.log"
)

//go:embed audit-policy.yaml
var auditPolicy []byte

// AuditEvent is one request to the API server.
type AuditEvent struct {
	// Time is when the request arrived.
	Time time.Time
	// User authenticated; Impersonated is whom it acted as, if anyone.
	User, Impersonated string
	UserAgent          string
	// Verb is as in RBAC, so an apply is a "patch".
	Verb string
	// Resource is empty for a request such as discovery, which has only a Path.
	Group, Resource, Subresource string
	Namespace, Name              string
	Path                         string
	// DryRun is read from the query. The log does not show a delete's options,
	// which clients send in the body, so it is false for those.
	DryRun bool
	Code   int
}

// Audit returns the requests that arrived at or after since, except the control
// plane's own. A watch appears when it starts, any other request once answered.
func (c *Cluster) Audit(since time.Time) ([]AuditEvent, error) {
	c.audit.mu.Lock()
	defer c.audit.mu.Unlock()
	if err := c.audit.catchUp(); err != nil {
		return nil, fmt.Errorf("reading the audit log: %w", err)
	}
	since = since.Truncate(time.Microsecond) // the log's precision
	var events []AuditEvent
	for i := range c.audit.events {
		if event := &c.audit.events[i]; !event.Time.Before(since) {
			events = append(events, *event)
		}
	}
	return events, nil
}

type auditLog struct {
	path string

	mu     sync.Mutex
	offset int64
	events []AuditEvent
	// watches holds audit IDs, since Kubernetes 1.30 logs a watch's start twice.
	watches sets.Set[string]
}

// catchUp parses the whole lines written since the last call.
func (l *auditLog) catchUp() error {
	file, err := os.Open(l.path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(l.offset, io.SeekStart); err != nil {
		return err
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		l.offset += int64(len(line))
		if err := l.record(line); err != nil {
			return err
		}
	}
}

func (l *auditLog) record(line []byte) error {
	var raw struct {
		RequestReceivedTimestamp             time.Time
		AuditID, RequestURI, Verb, UserAgent string
		User, ImpersonatedUser               struct{ Username string }
		ObjectRef                            struct{ APIGroup, Resource, Subresource, Namespace, Name string }
		ResponseStatus                       struct{ Code int }
	}
	if err := json.Unmarshal(line, &raw); err != nil {
		return err
	}
	uri, err := url.ParseRequestURI(raw.RequestURI)
	if err != nil {
		return err
	}
	if raw.Verb == "watch" {
		if l.watches.Has(raw.AuditID) {
			return nil
		}
		l.watches.Insert(raw.AuditID)
	}
	ref := raw.ObjectRef
	l.events = append(l.events, AuditEvent{
		Time: raw.RequestReceivedTimestamp, User: raw.User.Username, Impersonated: raw.ImpersonatedUser.Username,
		UserAgent: raw.UserAgent, Verb: raw.Verb,
		Group: ref.APIGroup, Resource: ref.Resource, Subresource: ref.Subresource, Namespace: ref.Namespace, Name: ref.Name,
		Path: uri.Path, DryRun: uri.Query().Has("dryRun"), Code: raw.ResponseStatus.Code,
	})
	return nil
}
