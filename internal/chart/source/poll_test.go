package source

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/refit-operator/refit/internal/netguard"
)

func wantChanges(t *testing.T, changes chan string, want ...string) {
	t.Helper()
	eventually(t, fmt.Sprint("changes for ", want), func() bool { return len(changes) >= len(want) })
	got := map[string]int{}
	for len(changes) > 0 {
		got[<-changes]++
	}
	for _, subscriber := range want {
		if got[subscriber] != 1 || len(got) != len(want) {
			t.Fatalf("got changes for %v; want %v", got, want)
		}
	}
}

func TestPollsOncePerRepository(t *testing.T) {
	charts, changes := newChartServer(t, "1.0.0"), make(chan string, 200)
	charts.publish("other", "1.0.0")
	b := newBench(t, Options{OnChange: func(subscriber string) { changes <- subscriber }})
	s := must(b.Open(charts.URL, Credentials{}, Trust{}))
	var subscribers []string
	for i := range 50 {
		subscribers = append(subscribers, fmt.Sprint(i))
		b.Subscribe(subscribers[i], charts.URL, Credentials{}, "app")
	}
	b.Subscribe("unrelated", charts.URL+"/", Credentials{}, "other")
	b.Subscribe("gone", charts.URL, Credentials{}, "app")
	b.Unsubscribe("gone")
	wantVersions(t, s, "app", "1.0.0")
	b.poll()

	charts.publish("app", "1.1.0")
	b.skip(defaultPollInterval)
	b.poll()
	wantChanges(t, changes, subscribers...)
	charts.wantRequests(t, "index", 2)

	charts.answer("", status(500))
	b.skip(defaultPollInterval)
	wantError(t, versionsError(t, s, "app"), ErrUnavailable, "500")
	charts.setIntercept(nil)
	b.skip(firstBackoff)
	b.poll()
	wantChanges(t, changes, append(subscribers, "unrelated")...)
}

func TestStartPollsARegistry(t *testing.T) {
	reg, changes := newRegistry(t, "1.0.0"), make(chan string, 10)
	b := newBench(t, Options{PollInterval: 5 * time.Millisecond, OnChange: func(subscriber string) { changes <- subscriber }})
	b.Subscribe("a", reg.url(), Credentials{}, "app")
	wantVersions(t, must(b.Open(reg.url(), Credentials{}, Trust{})), "app", "1.0.0")
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- b.Start(ctx) }()
	reg.push("1.1.0", chartLayerTypes[0], archive("app", "1.1.0"))
	wantChanges(t, changes, "a")
	cancel()
	if err := <-stopped; err != nil {
		t.Error(err)
	}
}

func TestRejectedRepositoryIsNeitherOpenedNorPolled(t *testing.T) {
	charts := newChartServer(t)
	b := newBench(t, Options{Guard: must(netguard.New([]string{charts.URL + "/allowed"}, false))})
	_, err := b.Open(charts.URL, Credentials{}, Trust{})
	wantError(t, err, netguard.ErrRefused, "--allowed-repositories")
	b.Subscribe("a", charts.URL+"/allowed", Credentials{}, "app")
	b.Subscribe("a", charts.URL, Credentials{}, "app")
	if len(b.subscriptions) > 0 {
		t.Errorf("still subscribed: %v", b.subscriptions)
	}
}

func TestIdleEntriesAreForgotten(t *testing.T) {
	reg, b := newRegistry(t, "1.0.0"), newBench(t, Options{})
	s := must(b.Open(reg.url(), Credentials{}, Trust{}))
	wantVersions(t, s, "app", "1.0.0")
	wantChart(t, s, "1.0.0", "1.0.0")
	for _, want := range []int{4, 0} {
		b.forgetIdle()
		if got := len(b.listings.cells) + len(b.tags.cells) + len(b.charts.cells) + len(b.connections); got != want {
			t.Errorf("%d entries; want %d", got, want)
		}
		b.skip(minIdle)
	}
	wantChart(t, s, "1.0.0", "1.0.0")
}
