package kube

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

func TestADenialAfterAnOutageCountsOnceTheServerIsReady(t *testing.T) {
	const write, readyz = "secrets", "readyz"
	for name, c := range map[string]struct {
		// answers are the server's, in order. Each call is one write.
		answers []int
		asked   []string
		results []string
	}{
		"no outage":         {[]int{403}, []string{write}, []string{"denied"}},
		"another error":     {[]int{500, 403}, []string{write, write}, []string{"failed", "denied"}},
		"still starting":    {[]int{502, 403, 403, 403, 500}, []string{write, write, readyz, write, readyz}, []string{"failed", "starting", "starting"}},
		"ready meanwhile":   {[]int{503, 403, 200, 200}, []string{write, write, readyz, write}, []string{"failed", "done"}},
		"really denied":     {[]int{502, 403, 200, 403, 403}, []string{write, write, readyz, write, write}, []string{"failed", "denied", "denied"}},
		"down, ready, down": {[]int{502, 403, 200, 502, 403, 500}, []string{write, write, readyz, write, write, readyz}, []string{"failed", "failed", "starting"}},
	} {
		asked := make(chan string, 2*len(c.answers))
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost && len(body) == 0 {
				t.Errorf("%s: a write has lost its body", name)
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(c.answers[min(len(asked), len(c.answers)-1)])
			asked <- r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]
			_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "Secret"}`)
		}))
		cluster, err := NewCluster(t.Context(), &rest.Config{Host: server.URL}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		var results, requests []string
		for range c.results {
			_, err := cluster.core.Secrets("shop").Create(t.Context(), &corev1.Secret{}, metav1.CreateOptions{})
			results = append(results, resultOf(err))
		}
		server.Close()
		for len(asked) > 0 {
			requests = append(requests, <-asked)
		}
		if !slices.Equal(results, c.results) || !slices.Equal(requests, c.asked) {
			t.Errorf("%s: got %v from %v, want %v from %v", name, results, requests, c.results, c.asked)
		}
	}
}

func TestDoubtEnds(t *testing.T) {
	var s startup
	at := func(minutes int) time.Time { return time.Unix(1e9, 0).Add(time.Duration(minutes) * time.Minute) }
	for minute := range 10 {
		s.noteFailure(at(minute))
	}
	for minute, want := range []bool{true, true, false, false} {
		s.noteFailure(at(10 + minute))
		if got := s.noteDenial(at(10 + minute)); got != want {
			t.Errorf("%d minutes after the first denial of a long outage, the doubt is %v", minute, got)
		}
	}
	s.noteFailure(at(20))
	if !s.noteDenial(at(20)) || s.noteDenial(at(23)) {
		t.Error("the next outage is not doubted for two minutes")
	}
}

func resultOf(err error) string {
	switch {
	case err == nil:
		return "done"
	case apierrors.IsForbidden(err):
		return "denied"
	case errors.Is(err, errStarting):
		return "starting"
	default:
		return "failed"
	}
}
