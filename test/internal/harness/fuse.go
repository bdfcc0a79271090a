package harness

import (
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
)

var errCut = errors.New("the operator is stopped")

// Limit reports whether an operator has written enough. A write is such as "DELETE deployments/web".
type Limit func(writes []string) bool

// After is reached with a number of writes.
func After(count int) Limit { return func(writes []string) bool { return len(writes) >= count } }

// UpTo is reached once writes that begin with each of prefixes have been made, in that order.
func UpTo(prefixes ...string) Limit {
	return func(writes []string) bool {
		rest := prefixes
		for _, write := range writes {
			if len(rest) > 0 && strings.HasPrefix(write, rest[0]) {
				rest = rest[1:]
			}
		}
		return len(rest) == 0
	}
}

// Fuse lets an operator write up to a limit. The last write is stored, but its
// answer is lost and no other follows, as if the process had been killed.
type Fuse struct {
	Limit Limit

	mu     sync.Mutex
	writes []string
}

// Wrap puts the fuse before a transport.
func (f *Fuse) Wrap(next http.RoundTripper) http.RoundTripper { return fused{f, next} }

// Writes returns those that were stored.
func (f *Fuse) Writes() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.writes)
}

// Blown reports whether the limit is reached.
func (f *Fuse) Blown() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.Limit(f.writes)
}

type fused struct {
	*Fuse
	next http.RoundTripper
}

func (f fused) RoundTrip(request *http.Request) (*http.Response, error) {
	url := request.URL
	if request.Method == http.MethodGet || url.Query().Has("dryRun") || strings.Contains(url.Path, "/authorization.k8s.io/") || strings.Contains(url.Path, "/events") {
		return f.next.RoundTrip(request)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.Limit(f.writes) {
		return nil, errCut
	}
	response, err := f.next.RoundTrip(request)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		return response, err
	}
	f.writes = append(f.writes, request.Method+" "+path.Join(path.Base(path.Dir(url.Path)), path.Base(url.Path)))
	if f.Limit(f.writes) {
		return nil, errors.Join(errCut, response.Body.Close())
	}
	return response, nil
}
