package handover

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// design is one version of a chart. Each field has a few choices, so any two designs are an upgrade.
type design struct {
	kind, name, labels, image string
	service, budget, policy   string
	portName                  string
	portNumber                int
	byNumber, nodePort        bool
	placement, volume         string
	account, hook             bool
}

func another[T comparable](random *rand.Rand, field *T, choices ...T) {
	for was := *field; *field == was; {
		*field = choices[random.IntN(len(choices))]
	}
}

// mutate changes one thing, as a chart's author might.
func (d *design) mutate(random *rand.Rand) {
	changes := []func(){
		func() { another(random, &d.kind, workloadKinds...) },
		func() { another(random, &d.name, "web", "site") },
		func() {
			another(random, &d.name, "web", "site")
			d.labels = "app=" + d.name
		},
		func() { another(random, &d.labels, "app=web", "app=site", "app=web,part=server", "name=web") },
		func() { another(random, &d.service, "web", "front") },
		func() { another(random, &d.budget, "", "web", "front") },
		func() { another(random, &d.policy, "", "web", "front") },
		func() { another(random, &d.portName, "http", "api") },
		func() { another(random, &d.portNumber, 8080, 9090) },
		func() { d.byNumber = !d.byNumber },
		func() { d.nodePort = !d.nodePort },
		func() { another(random, &d.placement, "", "anti-affinity", "host port") },
		func() { another(random, &d.volume, "", "emptyDir: ", "persistentVolumeClaim: {claimName: data}") },
		func() { d.account = !d.account },
		func() { d.hook = !d.hook },
	}
	changes[random.IntN(len(changes))]()
}

func randomDesigns(random *rand.Rand) (from, to design) {
	from = design{kind: deployment, name: "web", labels: "app=web", image: "web:1", service: "web", portName: "http", portNumber: 8080}
	for range 10 {
		from.mutate(random)
	}
	to = from
	to.image = "web:2"
	for range 1 + random.IntN(5) {
		to.mutate(random)
	}
	return from, to
}

// manifest takes the ports that only one release in the cluster can have.
func (d design) manifest(nodePort int, hostPort string) string {
	a := app{kind: d.kind, name: d.name, labels: d.labels, image: d.image, portName: d.portName, portNumber: d.portNumber}
	var all, pod []string
	switch d.placement {
	case "anti-affinity":
		pod = append(pod, a.repelling().pod)
	case "host port":
		a.port = hostPort
	}
	if d.placement != "" && d.kind == deployment {
		a.spec = "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}"
	}
	if d.volume != "" {
		pod, a.container = append(pod, "volumes: [{name: data, "+d.volume+"}]"), "volumeMounts: [{name: data, mountPath: /data}]"
	}
	if strings.Contains(d.volume, "claimName") {
		all = append(all, "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: "+
			strings.Replace(claimSpec("1Gi", "standard"), "ReadWriteOnce", "ReadWriteMany", 1)+"}")
	}
	if d.account {
		all, pod = append(all, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}"), append(pod, "serviceAccountName: own")
	}
	if d.hook {
		all = append(all, `{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: post-upgrade, helm.sh/hook-delete-policy: hook-succeeded}}}`)
	}
	a.pod = strings.Join(pod, ", ")
	return documents(append(all, a.workload(), d.selectingObjects(nodePort))...)
}

func (d design) selectingObjects(nodePort int) string {
	target, serviceType, exposed := d.portName, "ClusterIP", ""
	if d.byNumber {
		target = fmt.Sprint(d.portNumber)
	}
	if d.nodePort {
		serviceType, exposed = "NodePort", fmt.Sprint(", nodePort: ", nodePort)
	}
	all := []string{fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: %s, selector: %s, ports: [{port: 80, targetPort: %s%s}]}}",
		d.service, serviceType, labelsOf(d.labels), target, exposed)}
	if d.budget != "" {
		all = append(all, fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {minAvailable: 1, selector: %s}}",
			d.budget, selectorOf(d.labels)))
	}
	if d.policy != "" {
		all = append(all, fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: %s},
  spec: {podSelector: %[2]s, ingress: [{from: [{podSelector: %[2]s}], ports: [{port: %s}]}]}}`, d.policy, selectorOf(d.labels), target))
	}
	return documents(all...)
}
