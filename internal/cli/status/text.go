package status

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/cli/history"
)

func join(items []string) string { return strings.Join(items, ", ") }

func (s Summary) style() console.Style {
	switch {
	case s.Stalled:
		return console.Red
	case s.Ready == metav1.ConditionTrue && !s.Drifted:
		return console.Green
	default:
		return console.Yellow
	}
}

// title is what names the release on the command line.
func (s Summary) title() string {
	if s.Kind == v1alpha1.ChartReleaseKind {
		return s.Name
	}
	return strings.ToLower(s.Kind) + "/" + s.Name
}

func (s Summary) versions() string {
	running := cmp.Or(s.Version, "(none)")
	if s.MovingTo == "" {
		return running
	}
	return running + " -> " + s.MovingTo
}

func (s Summary) state() string {
	if s.Drifted {
		return s.Reason + ", drifted"
	}
	return s.Reason
}

// Print writes a table of the releases, and the progress of each rollout.
func (f *Fleet) Print(out *console.Printer) {
	if len(f.Releases) == 0 {
		out.Line(console.Plain, "No releases found.")
		return
	}
	rows := []console.Row{{Cells: []string{"NAMESPACE", "NAME", "CHART", "VERSION", "AVAILABLE", "READY", "STATUS", "RECONCILED"}}}
	var ready, stalled int
	for _, r := range f.Releases {
		rows = append(rows, console.Row{Style: r.style(), Cells: []string{
			r.Namespace, r.title(), cmp.Or(r.Chart, "-"), r.versions(), cmp.Or(r.Available, "-"), string(r.Ready), r.state(), cmp.Or(r.ReconciledVersion, "-"),
		}})
		if r.Ready == metav1.ConditionTrue {
			ready++
		} else if r.Stalled {
			stalled++
		}
	}
	out.Table("", rows)
	out.Blank()
	out.Line(console.Plain, "%s: %d ready, %d stalled.", console.Count(len(f.Releases), "release"), ready, stalled)
	for _, r := range f.Rollouts {
		style, state := console.Yellow, ""
		if r.Halted {
			style, state = console.Red, " has halted"
		}
		out.Line(style, "Rollout %s%s: %d of %d done, %d under way, %d queued, %d failed.",
			r.ID, state, r.Succeeded, r.Succeeded+r.Running+r.Queued+r.Failed, r.Running, r.Queued, r.Failed)
	}
}

// Print writes the release as a tree of its children, then its history and notes.
func (r *Release) Print(out *console.Printer) {
	out.Line(console.Bold, "%s/%s: %s %s", r.Namespace, r.title(), r.Chart, r.versions())
	out.Block(r.style(), r.state()+": ", r.Message)
	out.Line(console.Plain, "reconciledVersion: %s", cmp.Or(r.ReconciledVersion, "(none)"))
	r.printChildren(out)
	if len(r.History) > 0 {
		out.Blank()
		history.PrintTable(out, r.History, false)
	}
	if r.HookLog != "" {
		out.Blank()
		out.Line(console.Bold, "The end of the failed hook's log:")
		out.Block(console.Plain, "  ", r.HookLog)
	}
	if r.Notes != "" {
		out.Blank()
		out.Line(console.Bold, "Notes:")
		out.Block(console.Plain, "  ", r.Notes)
	}
	if len(r.Warnings) > 0 || r.Next != "" {
		out.Blank()
	}
	for _, warning := range r.Warnings {
		out.Block(console.Yellow, "Warning: ", warning)
	}
	if r.Next != "" {
		out.Block(console.Bold, "Next: ", r.Next)
	}
}

func (r *Release) printChildren(out *console.Printer) {
	width := 0
	for _, child := range r.Children {
		width = max(width, len(r.label(child)))
	}
	for i, child := range r.Children {
		branch, trunk := "├── ", "│   "
		if i == len(r.Children)-1 {
			branch, trunk = "└── ", "    "
		}
		style := map[Health]console.Style{Progressing: console.Yellow, Unknown: console.Yellow, Failed: console.Red, Missing: console.Red}[child.Health]
		out.Line(style, "%s%-*s   %s", branch, width, r.label(child), strings.TrimSuffix(string(child.Health)+", "+child.Detail, ", "))
		for _, fact := range [][2]string{{"handover", child.Handover}, {"drift", child.Drift}, {"other managers", join(child.Managers)}} {
			if fact[1] != "" {
				out.Line(console.Plain, "%s  %s: %s", trunk, fact[0], fact[1])
			}
		}
	}
}

func (r *Release) label(child Child) string {
	if child.Namespace == r.Namespace {
		child.Namespace = ""
	}
	if child.Role == "" {
		return child.String()
	}
	return child.String() + " (" + strings.ToLower(string(child.Role)) + ")"
}
