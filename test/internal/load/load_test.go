package load

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

func TestSummary(t *testing.T) {
	// A request is sent each second: "x" is lost.
	for pattern, want := range map[string]string{
		"....":     "4 requests sent, 0 lost",
		".x..":     "4 requests sent, 1 lost, longest gap 1s",
		"x.xxx.x.": "8 requests sent, 5 lost, longest gap 3s",
		".x.xxx":   "6 requests sent, 4 lost, longest gap 2s",
	} {
		var results Results
		for i, mark := range pattern {
			result := Result{Number: i, Sent: time.Unix(int64(i), 0)}
			if mark == 'x' {
				result.Err = errors.New("refused")
			}
			results = append(results, result)
		}
		if got := results.String(); got != want {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
}

func TestEachRequestHasAConnectionAndAResult(t *testing.T) {
	var connections atomic.Int32
	enough := make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/2":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/4":
			panic(http.ErrAbortHandler)
		case "/9":
			close(enough)
		}
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()

	generator := Start(t.Context(), NewClient(nil), func(number int) (*http.Request, error) {
		return http.NewRequest(http.MethodGet, fmt.Sprint(server.URL, "/", number), nil)
	})
	<-enough
	results := generator.Stop()
	if lost := results.Lost(); len(lost) != 2 || lost[0].Number != 2 || lost[1].Number != 4 {
		t.Errorf("lost %v, want the requests 2 and 4", []Result(lost))
	}
	if opened := int(connections.Load()); opened != len(results) {
		t.Errorf("%d requests opened %d connections", len(results), opened)
	}
}
