package rbac

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
)

var (
	route       = schema.GroupKind{Group: "route.openshift.io", Kind: "Route"}
	buildConfig = schema.GroupKind{Group: "build.openshift.io", Kind: "BuildConfig"}
	build       = schema.GroupKind{Group: "build.openshift.io", Kind: "Build"}
	scc         = schema.GroupResource{Group: "security.openshift.io", Resource: "securitycontextconstraints"}
)

// openShiftGroups says of OpenShift's API groups whether their kinds are namespaced, and which kinds are the exceptions.
var openShiftGroups = map[string]struct {
	namespaced bool
	except     []string
}{
	"apps":                 {namespaced: true},
	"authorization":        {namespaced: true, except: []string{"ClusterRole", "ClusterRoleBinding"}},
	"build":                {namespaced: true},
	"config":               {except: []string{"ImagePolicy"}},
	"console":              {},
	"helm":                 {except: []string{"ProjectHelmChartRepository"}},
	"image":                {namespaced: true, except: []string{"Image", "ImageSignature"}},
	"machine":              {namespaced: true},
	"machineconfiguration": {},
	"monitoring":           {namespaced: true},
	"oauth":                {},
	"operator":             {except: []string{"IngressController"}},
	"project":              {},
	"quota":                {except: []string{"AppliedClusterResourceQuota"}},
	"route":                {namespaced: true},
	"security":             {},
	"template":             {namespaced: true, except: []string{"BrokerTemplateInstance"}},
	"user":                 {},
}

// openShiftScope reports whether a kind is OpenShift's, and if so whether it is namespaced.
func openShiftScope(kind schema.GroupKind) (namespaced, known bool) {
	name, isOpenShifts := strings.CutSuffix(kind.Group, ".openshift.io")
	group, listed := openShiftGroups[name]
	return group.namespaced != slices.Contains(group.except, kind.Kind), isOpenShifts && listed
}

// addRoute adds what it takes to choose a Route's host or certificate, and to change those. With other values, any Route may have them.
func (n *Needs) addRoute(obj manifest.Object) error {
	content, err := obj.Decode()
	if err != nil {
		return err
	}
	isSet := func(path string) bool { return fields.ParsePointer("/spec/"+path).Text(content.Object) != "" }
	custom := []string{"host", "subdomain", "tls/certificate", "tls/key", "tls/caCertificate", "tls/destinationCACertificate", "tls/externalCertificate/name"}
	if n.AnyName || slices.ContainsFunc(custom, isSet) {
		for _, verb := range []string{"create", "update"} {
			n.grant(kube.Permission{Verb: verb, Group: route.Group, Resource: "routes/custom-host", Namespace: obj.Ref.Namespace})
		}
	}
	return nil
}

// addBuild adds the permission to use a build's strategy.
func (n *Needs) addBuild(obj manifest.Object) error {
	content, err := obj.Decode()
	if err != nil {
		return err
	}
	at := func(path string) fields.Pointer { return fields.ParsePointer("/spec/strategy/" + path) }
	// OpenShift takes the first that has parameters, in this order.
	strategies := []string{"docker", "custom", "source", "jenkinsPipeline"}
	found := slices.IndexFunc(strategies, func(name string) bool {
		parameters, _ := at(name + "Strategy").Get(content.Object)
		return parameters != nil
	})
	if found < 0 {
		found = slices.IndexFunc(strategies, func(name string) bool { return strings.EqualFold(name, at("type").Text(content.Object)) })
	}
	strategy := strategies[max(found, 0)]
	if policy := at("dockerStrategy/imageOptimizationPolicy").Text(content.Object); policy != "" && policy != "None" {
		strategy = "optimizedDocker"
	}
	n.grant(kube.Permission{Verb: "create", Group: build.Group, Resource: "builds/" + strings.ToLower(strategy), Namespace: obj.Ref.Namespace})
	return nil
}
