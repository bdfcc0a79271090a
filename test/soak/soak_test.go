// Package soak drives many releases through random edits and faults, and then
// requires that nothing was lost or left over.
//
// REFIT_LONG=1 runs long, and checks that memory and goroutines stay flat.
// REFIT_ROUNDS is how many rounds of disasters that adds.
// REFIT_SEED repeats a run's edits; which request meets which fault also depends on timing.
// The logs are in the test's artifact directory, which `go test -artifacts` keeps.
package soak

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

const (
	operatorNamespace = "refit-system"
	freshPrefix       = "fresh-"
	foreignPrefix     = "foreign-"

	releaseCount = 50
	tenants      = 5

	longFaults = 1000
	// measuredRounds follow the others in a long run, and more until it has had its faults.
	// The first half warms the leader up.
	measuredRounds = 6
)

func TestMain(m *testing.M) {
	if os.Getenv(replicaVariable) != "" {
		os.Exit(runAsReplica())
	}
	harness.Init()
	os.Exit(m.Run())
}

type soak struct {
	*harness.Case
	random   *rand.Rand
	proxy    *proxy
	replicas []*replica
	releases []*release
	foreign  []*corev1.ConfigMap
	// reinstalls counts the uninstalls that left PVCs.
	edits, reinstalls, restores int
	logs                        string
	diary                       *os.File
}

func TestReleasesSurviveFaults(t *testing.T) {
	long := os.Getenv("REFIT_LONG") != ""
	seed, rounds := uint64(1), uint64(0)
	if long {
		seed, rounds = rand.Uint64N(1_000_000), 1
	}
	s := begin(t, numberIn(t, "REFIT_SEED", seed))
	witness := s.startWitness()
	s.plantForeign()

	s.proxy.percent.Store(storm)
	for _, r := range s.releases {
		s.Must(s.submit(r))
	}
	s.round(s.killLeader, s.failOverToLaggard, s.restartAPIServer)
	for range numberIn(t, "REFIT_ROUNDS", rounds) {
		s.round(s.restartAPIServer, s.stopLeader, s.killLeaderAndAwaitLease)
	}

	s.proxy.percent.Store(0)
	s.installFresh()
	s.await("the releases to equal fresh installs", s.equalsFreshInstall)
	if long {
		s.checkFootprint()
	}
	s.await("the stored revisions to be those in status", s.recordsMatchStatus)
	s.checkForeign()
	witness.check(s)
	s.checkFaults(long)
}

// numberIn reads a setting from the environment, and logs it so that a run can be repeated.
func numberIn(t *testing.T, variable string, otherwise uint64) uint64 {
	number, err := strconv.ParseUint(cmp.Or(os.Getenv(variable), strconv.FormatUint(otherwise, 10)), 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", variable, err)
	}
	t.Logf("%s=%d", variable, number)
	return number
}

// begin starts a cluster and two replicas, which have the permissions that the manifests give them.
func begin(t *testing.T, seed uint64) *soak {
	env := harness.NewEnv(t, cluster.Options{Nodes: 2, PodStartDelay: 200 * time.Millisecond})
	s := &soak{Case: env.CaseIn(t, operatorNamespace), random: rand.New(rand.NewPCG(seed, 0))}
	s.Patience = 15 * time.Minute
	s.Kubectl("apply", "-k", harness.Root("manifests", "rbac"))
	for number := range tenants {
		env.CaseIn(t, fmt.Sprintf("tenant-%d", number))
		env.CaseIn(t, fmt.Sprintf("%stenant-%d", freshPrefix, number))
	}
	for number := range releaseCount {
		s.releases = append(s.releases, newRelease(s.random, number))
	}

	s.proxy = startProxy(t, env.UserConfig("system:serviceaccount:"+operatorNamespace+":refit"), seed)
	authority, err := certutil.EncodeCertificates(s.proxy.server.Certificate())
	s.Must(err)
	charts := s.writeCharts()
	s.logs = t.ArtifactDir()
	s.diary, err = os.Create(filepath.Join(s.logs, "edits.log"))
	s.Must(err)
	t.Cleanup(func() { _ = s.diary.Close() })
	t.Cleanup(s.checkLogs)
	for _, name := range []string{"first", "second"} {
		// The token only tells the proxy which replica asks.
		kubeconfig, err := env.KubeconfigFor(&rest.Config{Host: s.proxy.server.URL, BearerToken: name, TLSClientConfig: rest.TLSClientConfig{CAData: authority}})
		s.Must(err)
		s.replicas = append(s.replicas, startReplica(t, name, s.logs, "run", "--leader-elect", "--kubeconfig", kubeconfig, "--charts-dir", charts))
	}
	return s
}

// writeCharts makes a catalog with each version of the chart.
func (s *soak) writeCharts() string {
	catalog := s.T.TempDir()
	for _, version := range versions {
		directory := filepath.Join(catalog, version)
		s.Must(os.CopyFS(directory, os.DirFS("testdata")))
		s.Must(os.WriteFile(filepath.Join(directory, "Chart.yaml"), []byte("{apiVersion: v2, name: app, version: "+version+"}"), 0o600))
	}
	return catalog
}

func (s *soak) note(r *release, format string, args ...any) {
	fmt.Fprintln(s.diary, time.Now().Format("15:04:05.000"), r.name, fmt.Sprintf(format, args...))
}

// round puts each disaster between bursts of edits, and waits until all releases are Ready, with fewer faults going on.
func (s *soak) round(disasters ...func()) {
	began := time.Now()
	s.proxy.percent.Store(storm)
	for _, disaster := range disasters {
		s.burst()
		disaster()
	}
	s.burst()
	s.proxy.percent.Store(drizzle)
	s.awaitReady(s.releases)
	_, faults := s.proxy.tally()
	s.T.Logf("Ready after a round of %s; %d edits and %d faults so far", time.Since(began).Round(time.Second), s.edits, faults)
}

// burst edits a few releases again and again, so that edits meet upgrades that are under way.
func (s *soak) burst() {
	s.leader()
	chosen := s.random.Perm(len(s.releases))[:10]
	for range 25 {
		s.edit(s.releases[pick(s.random, chosen...)])
		time.Sleep(time.Duration(s.random.IntN(200)) * time.Millisecond)
	}
}

func (s *soak) awaitReady(releases []*release) {
	s.T.Helper()
	s.await("all releases to be Ready", func() error { return s.allReady(releases) })
}

// await is Eventually for checks that list everything, which is no small load. It notes what it waits for.
func (s *soak) await(what string, check func() error) {
	s.T.Helper()
	s.Eventually(what, func() error {
		err := check()
		if err != nil {
			s.Must(os.WriteFile(filepath.Join(s.logs, "waiting.log"), []byte(err.Error()), 0o600))
			time.Sleep(2 * time.Second)
		}
		return err
	})
}

func (s *soak) leader() (leader *process) {
	s.Eventually("a leader", func() error {
		for _, r := range s.replicas {
			if leader = r.leading(); leader != nil {
				return nil
			}
		}
		return errors.New("no replica has started its workers")
	})
	return leader
}

func (s *soak) signalLeader(signal syscall.Signal) {
	leader := s.leader()
	fmt.Fprintln(s.diary, time.Now().Format("15:04:05.000"), "the leader is", signal)
	if err := leader.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		s.Must(err)
	}
	<-leader.exited
}

func (s *soak) stopLeader()              { s.signalLeader(syscall.SIGTERM) }
func (s *soak) killLeaderAndAwaitLease() { s.signalLeader(syscall.SIGKILL) }

// killLeader also ends the dead leader's lease, which saves waiting for it to run out.
func (s *soak) killLeader() {
	s.leader()
	lease := harness.Get[coordinationv1.Lease](s.Case, "refit")
	s.signalLeader(syscall.SIGKILL)
	s.Eventually("the lease to end", func() error {
		var now coordinationv1.Lease
		if err := s.Read("refit", &now); err != nil || *now.Spec.HolderIdentity != *lease.Spec.HolderIdentity {
			return err
		}
		now.Spec.HolderIdentity = new("")
		return s.Client.Update(s.T.Context(), &now)
	})
}

// failOverToLaggard hands the lease to a replica whose watch has missed the latest edits.
func (s *soak) failOverToLaggard() {
	s.leader()
	leading, standby := s.replicas[0], s.replicas[1]
	if leading.leading() == nil {
		leading, standby = standby, leading
	}
	// A replica whose first list is held back never stands for election, so the lag must also end by itself.
	s.Eventually("the standby to have its cache", standby.standsBy)
	s.proxy.lagging.Store(&standby.name)
	defer s.proxy.lagging.Store(nil)
	defer time.AfterFunc(time.Minute, func() { s.proxy.lagging.Store(nil) }).Stop()
	s.burst()
	leading.held.Store(true)
	defer leading.held.Store(false)
	s.stopLeader()
	s.burst()
}

func (s *soak) restartAPIServer() {
	fmt.Fprintln(s.diary, time.Now().Format("15:04:05.000"), "the API server is killed")
	s.Must(s.RestartAPIServer(s.T.Context()))
	// While its watches come back one by one, the scheduler can miss that a pod's PVC is bound, and leave the pod for five minutes.
	s.Must(s.RestartScheduler(s.T.Context()))
}

// installFresh installs what each release has come to, in a namespace of its own and without faults.
func (s *soak) installFresh() {
	// Kubernetes' garbage collector misses an owner that was deleted and made again while it had no watch,
	// until it restarts. That collects only what names a vanished owner, so it hides nothing that Refit orphaned.
	s.Must(s.RestartControllerManager(s.T.Context()))
	var twins []*release
	for _, r := range s.releases {
		twin := *r
		twin.namespace = freshPrefix + r.namespace
		twins = append(twins, &twin)
	}
	s.awaitReady(append(twins, s.releases...))
}

// checkFootprint measures one leader over many rounds of edits and faults.
func (s *soak) checkFootprint() {
	s.proxy.sparesLeases.Store(true)
	var samples []footprint
	for faults := 0; len(samples) < measuredRounds || faults < longFaults; _, faults = s.proxy.tally() {
		s.round()
		sample, err := s.leader().footprint()
		s.Must(err)
		if len(samples) > 0 && samples[0].PID != sample.PID {
			s.T.Fatal("the leader lost its lease, although neither it nor the API server was disturbed")
		}
		samples = append(samples, sample)
		s.T.Logf("the leader has a heap of %.1f MiB and %d goroutines", float64(sample.HeapBytes)/(1<<20), sample.Goroutines)
	}
	warm, last := samples[measuredRounds/2-1], samples[len(samples)-1]
	if last.HeapBytes > warm.HeapBytes*115/100 || last.Goroutines > warm.Goroutines*115/100 {
		s.T.Errorf("the leader grew by more than 15%%, from %+v to %+v", warm, last)
	}
}

func (s *soak) checkFaults(long bool) {
	byKind, total := s.proxy.tally()
	s.T.Logf("%d edits, with %d reinstalls over PVCs and %d restores; %d faults in %d requests: %v",
		s.edits, s.reinstalls, s.restores, total, s.proxy.requests.Load(), byKind)
	if s.reinstalls == 0 || s.restores == 0 {
		s.T.Error("no release was reinstalled over its PVCs, or none was restored")
	}
	for _, kind := range writeFaults {
		if byKind[kind] == 0 {
			s.T.Errorf("no %s was injected", kind)
		}
	}
	if long && total < longFaults {
		s.T.Errorf("only %d faults were injected", total)
	}
}

// checkLogs finds the panics and races that a restart would otherwise hide.
func (s *soak) checkLogs() {
	for _, r := range s.replicas {
		log := r.log()
		for _, alarm := range []string{"DATA RACE", "panic", "fatal error"} {
			if at := strings.Index(log, alarm); at >= 0 {
				s.T.Errorf("%s has:\n%s", r.logFile, log[at:min(len(log), at+6000)])
			}
		}
	}
}
