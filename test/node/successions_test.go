package node

import "testing"

func TestRenamesKindsAndPortNumbersLoseNothing(t *testing.T) {
	t.Parallel()
	workload := func(service, name, kind string, number int) app {
		return app{Service: service, Name: name, Kind: kind, Labels: labels{"app": name}, Port: "http", Number: number}
	}
	changes := [][2]app{
		{workload("renamed", "before", deployment, 0), workload("renamed", "after", deployment, 0)},
		{workload("renumbered", "port", deployment, 8080), workload("renumbered", "port", deployment, 9090)},
	}
	if long {
		changes = append(changes,
			[2]app{workload("to-set", "a", deployment, 0), workload("to-set", "b", statefulSet, 0)},
			[2]app{workload("to-daemon", "c", statefulSet, 0), workload("to-daemon", "d", daemonSet, 0)},
			[2]app{workload("same-name", "e", daemonSet, 0), workload("same-name", "e", deployment, 0)})
	}
	from, to := web{Image: appImage, Text: "old"}, web{Image: appImage, Text: "new"}
	for _, change := range changes {
		from.Workloads, to.Workloads = append(from.Workloads, change[0]), append(to.Workloads, change[1])
	}
	c := begin(t)
	c.Deploy("web", specOf(c, "web", from))
	pods := c.Pods()
	var streams []*traffic
	for _, old := range from.Workloads {
		streams = append(streams, sendTraffic(c, old.Service, "old"))
	}
	c.Deploy("web", specOf(c, "web", to))
	awaitGone(c, pods)
	for _, requests := range streams {
		requests.finishWithoutLoss("new")
	}
}
