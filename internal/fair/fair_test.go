package fair

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/refit-operator/refit/internal/kube/object"
)

// The clock of these tests is synctest's, so their times are exact and cost nothing.

// controller reconciles a release as its name says: "hang" waits a minute for an answer, "slow" a second, "busy" works for a minute, and any other for 50 ms.
type controller struct {
	*Queue
	mu      sync.Mutex
	started []string
	ended   map[string]time.Time
}

func startController(t *testing.T, workers int, queued func(*controller)) *controller {
	c := &controller{Queue: NewQueue("", workers, workqueue.DefaultTypedItemBasedRateLimiter[object.Owner]()), ended: map[string]time.Time{}}
	queued(c)
	var running sync.WaitGroup
	for range c.Goroutines() {
		running.Go(func() {
			for release, shutdown := c.Get(); !shutdown; release, shutdown = c.Get() {
				c.reconcile(c.Begin(t.Context(), release), release)
				c.Done(release)
			}
		})
	}
	t.Cleanup(func() { c.ShutDown(); running.Wait() })
	return c
}

func (c *controller) reconcile(ctx context.Context, release object.Owner) {
	name, takes := release.Namespace+"/"+release.Name, 50*time.Millisecond
	c.mu.Lock()
	c.started = append(c.started, name)
	c.mu.Unlock()
	if strings.HasPrefix(release.Name, "hang") || release.Name == "slow" {
		defer Await(ctx)()
	}
	if release.Name == "slow" {
		takes = time.Second
	}
	if strings.HasPrefix(release.Name, "hang") || strings.HasPrefix(release.Name, "busy") {
		takes = time.Minute
	}
	select {
	case <-time.After(takes):
		c.mu.Lock()
		defer c.mu.Unlock()
		c.ended[name] = time.Now()
	case <-ctx.Done():
	}
}

func (c *controller) add(name string, priority int, after time.Duration) {
	namespace, name, _ := strings.Cut(name, "/")
	c.AddWithOpts(priorityqueue.AddOpts{Priority: &priority, After: after}, object.Owner{Namespace: namespace, Name: name})
}

func settle() {
	time.Sleep(24 * time.Hour)
	synctest.Wait()
}

func TestOrder(t *testing.T) {
	type add struct {
		name     string
		priority int
		after    time.Duration
	}
	for name, tt := range map[string]struct {
		adds []add
		want string
	}{
		"by priority":             {[]add{{"a/1", -2, 0}, {"a/2", 0, 0}, {"b/3", -1, 0}}, "a/2 b/3 a/1"},
		"namespaces take turns":   {[]add{{"a/1", 0, 0}, {"a/2", 0, 0}, {"a/3", 0, 0}, {"b/4", 0, 0}, {"b/5", 0, 0}}, "a/1 b/4 a/2 b/5 a/3"},
		"the higher priority":     {[]add{{"a/1", -1, 0}, {"a/2", -2, 0}, {"a/2", 0, 0}, {"a/2", -3, 0}}, "a/2 a/1"},
		"the shorter delay, once": {[]add{{"a/1", 0, time.Hour}, {"a/2", 0, time.Minute}, {"a/1", 0, time.Second}, {"a/1", 0, time.Hour}}, "a/1 a/2"},
		"no delay after a start":  {[]add{{"a/1", 0, 0}, {"a/1", 0, time.Hour}}, "a/1"},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := startController(t, 1, func(c *controller) {
				for _, add := range tt.adds {
					c.add(add.name, add.priority, add.after)
				}
			})
			settle()
			if got := strings.Join(c.started, " "); got != tt.want {
				t.Errorf("%s: got %s, want %s", name, got, tt.want)
			}
		})
	}
}

func TestAHealthyReleaseIsNotKeptWaiting(t *testing.T) {
	for name, tt := range map[string]struct {
		pattern string
		count   int
	}{
		"hanging in its own namespace": {"good/hang-%d", 40},
		"hanging in many":              {"bad-%d/hang", 40},
		"more than there are places":   {"bad-%d/hang", 150},
		"long work in one namespace":   {"bad/busy-%d", 40},
		"a flood of edits":             {"bad/quick-%d", 2000},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := startController(t, 16, func(c *controller) {
				for i := range tt.count {
					c.add(fmt.Sprintf(tt.pattern, i), 0, 0)
				}
			})
			due := time.Now().Add(5 * time.Second)
			c.add("good/app", 0, time.Until(due))
			settle()
			if took := c.ended["good/app"].Sub(due); took != 50*time.Millisecond || len(c.ended) != tt.count+1 {
				t.Errorf("%s: it took %v, and %d releases ended", name, took, len(c.ended))
			}
		})
	}
}

func TestOneSlowAnswerFindsAPlaceAmongManyThatHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startController(t, 16, func(c *controller) {
			for i := range 96 {
				c.add(fmt.Sprintf("bad-%d/hang-%d", i%6, i), 0, 0)
			}
		})
		due := time.Now().Add(10 * time.Second)
		c.add("good/slow", 0, time.Until(due))
		settle()
		if took := c.ended["good/slow"].Sub(due); took != time.Second {
			t.Errorf("it took %v", took)
		}
	})
}

func TestEveryAddIsReconciledAndNothingIsLeft(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random, added := rand.New(rand.NewPCG(seed, 0)), map[string]time.Time{}
			c := startController(t, 1+random.IntN(5), func(*controller) {})
			for range 150 {
				name := fmt.Sprintf("%d/%s-%d", random.IntN(4), []string{"hang", "busy", "quick"}[random.IntN(3)], random.IntN(6))
				added[name] = time.Now()
				c.add(name, -random.IntN(4), time.Duration(random.IntN(2))*time.Second)
				time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
			}
			settle()
			for name, at := range added {
				if !c.ended[name].After(at) {
					t.Errorf("seed %d: %s was not reconciled after its last add", seed, name)
				}
			}
			if left := len(c.order.namespaces) + len(c.order.priorities) + len(c.delays) + len(c.jobs) + c.Len(); left > 0 {
				t.Errorf("seed %d: %d entries are left", seed, left)
			}
		})
	}
}

func TestSlotsAreGrantedFairly(t *testing.T) {
	for name, tt := range map[string]struct {
		slots    *Slots
		requests []Request
		// want has the second in which each is granted. Each holds its slot for one.
		want []int
	}{
		"namespaces take turns":  {&Slots{Size: 1}, []Request{{"a", false}, {"a", false}, {"a", false}, {"b", false}}, []int{0, 1, 3, 2}},
		"proven goes first":      {&Slots{Size: 1}, []Request{{"a", false}, {"b", false}, {"c", true}}, []int{0, 2, 1}},
		"the reserve":            {&Slots{Size: 2, Reserved: 1}, []Request{{"a", false}, {"b", false}, {"c", true}}, []int{0, 1, 0}},
		"one for each namespace": {&Slots{Size: 4, PerNamespace: 1}, []Request{{"a", false}, {"a", false}, {"b", false}}, []int{0, 1, 0}},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, got := time.Now(), make([]int, len(tt.requests))
			for i, request := range tt.requests {
				go func() {
					release, _ := tt.slots.Acquire(t.Context(), request)
					got[i] = int(time.Since(began) / time.Second)
					time.AfterFunc(time.Second, release)
				}()
				synctest.Wait()
			}
			settle()
			if !slices.Equal(got, tt.want) {
				t.Errorf("%s: got %v, want %v", name, got, tt.want)
			}
		})
	}
}

func TestPollersKeepTheirPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots, a, b := &Slots{Size: 1}, Request{"a", false}, Request{"b", false}
		release := slots.TryAcquire(a)
		if slots.TryAcquire(b) != nil {
			t.Fatal("two hold one slot")
		}
		release()
		if slots.TryAcquire(a) != nil {
			t.Fatal("the last holder went before the one that waited")
		}
		time.Sleep(2 * placeKept)
		if slots.TryAcquire(a) == nil {
			t.Fatal("the place of one that gave up was kept")
		}
	})
}
