// Package load sends a steady stream of HTTP requests, each on a new connection, and counts those that are lost.
package load

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// Interval is the time between requests. One that is slow does not delay the next.
	Interval = 20 * time.Millisecond
	// timeout lets a loaded machine be slow, and is shorter than a pod of the tests takes to start.
	timeout = 4 * time.Second
)

// Dial opens a connection, as for http.Transport.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Request makes the request with a number, counted from 0.
type Request func(number int) (*http.Request, error)

// Get makes each request a GET of url.
func Get(url string) Request {
	return func(int) (*http.Request, error) { return http.NewRequest(http.MethodGet, url, nil) }
}

// NewClient returns a client that opens a connection for each request, and so never retries one.
func NewClient(dial Dial) *http.Client {
	return &http.Client{Timeout: timeout, Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
}

// Send returns the body of the answer. Any status but 200 is an error.
func Send(client *http.Client, request Request, number int) (string, error) {
	made, err := request(number)
	if err != nil {
		return "", err
	}
	response, err := client.Do(made)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

// Generator is a running stream.
type Generator struct {
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	results Results
}

// Start sends requests until Stop is called or ctx ends.
func Start(ctx context.Context, client *http.Client, request Request) *Generator {
	g := &Generator{}
	ctx, g.cancel = context.WithCancel(ctx)
	g.running.Go(func() {
		ticker := time.NewTicker(Interval)
		defer ticker.Stop()
		for number := 0; ctx.Err() == nil; number++ {
			sent := time.Now()
			g.running.Go(func() {
				answer, err := Send(client, request, number)
				g.mu.Lock()
				defer g.mu.Unlock()
				g.results = append(g.results, Result{Number: number, Sent: sent, Answer: answer, Err: err})
			})
			<-ticker.C
		}
	})
	return g
}

// Results returns those of the requests that have ended.
func (g *Generator) Results() Results {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.results.sorted()
}

// Stop waits for the requests that are under way, and returns the results of all.
func (g *Generator) Stop() Results {
	g.cancel()
	g.running.Wait()
	return g.Results()
}
