// Package approve groups and shows the plans that wait for approval.
package approve

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/cli/releases"
	"github.com/refit-operator/refit/internal/fault"
)

const maxNames = 20

// Group is some releases whose plans are equal but for the releases' own names and namespaces.
type Group []*releases.Found

// Groups returns those of the releases that wait for approval, in their order.
func Groups(all []*releases.Found) (groups []Group) {
	index := map[string]int{}
	for _, release := range all {
		plan := release.Status.PendingPlan
		if plan == nil || release.Annotations[v1alpha1.AnnotationApprove] == plan.ID {
			continue
		}
		key := keyOf(release)
		if _, known := index[key]; !known {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], release)
	}
	return groups
}

func keyOf(release *releases.Found) string {
	plan := release.Status.PendingPlan
	objects := strings.ReplaceAll(fmt.Sprint(plan.Changes, plan.Risks), " "+release.Namespace()+"/", " ")
	objects = regexp.MustCompile(`\b`+regexp.QuoteMeta(release.Name())+`\b`).ReplaceAllString(objects, "")
	return fmt.Sprint(release.Owner.Kind, release.Spec.Chart.Name, plan.From, plan.To, plan.Counts, objects)
}

// Print writes the names of the releases, and the plan of the first.
func (g Group) Print(out *console.Printer) {
	names := make([]string, len(g))
	for i, release := range g {
		names[i] = release.Owner.Namespace + "/" + release.Owner.Name
	}
	plan := g[0].Status.PendingPlan
	versions := plan.To.Version
	if plan.From.Version != plan.To.Version {
		versions = plan.From.Version + " -> " + plan.To.Version
	}
	out.Line(console.Bold, "%s: upgrade %s %s", fault.List(names, ", ", maxNames), g[0].Spec.Chart.Name, versions)
	if len(g) > 1 {
		out.Line(console.Faint, "These %d plans are equal in their versions, objects and risks; their values may differ. This is that of %s:", len(g), names[0])
	}
	for _, change := range plan.Changes {
		out.Line(console.Plain, "  %s", change)
	}
	for _, risk := range plan.Risks {
		out.Block(console.Purple, "Risk: ", risk.Message)
	}
	counts := plan.Counts
	out.Line(console.Plain, "Plan: %d to create, %d to update, %d to recreate, %d to prune, %s to run. `refit plan` shows the fields.",
		counts.Create, counts.Update, counts.Recreate, counts.Prune, console.Count(int(counts.Hooks), "hook"))
}
