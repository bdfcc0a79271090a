package plan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

const (
	detail = "      "
	// A CRD can change in thousands of fields. JSON and YAML output has them all.
	maxFields    = 40
	maxValue     = 240
	contextLines = 2
)

var (
	actions = []Action{Create, Update, Repair, Recreate, Prune, Orphan, Refuse}
	looks   = map[Action]struct {
		sign  string
		style console.Style
	}{
		Create: {"+", console.Green}, Update: {"~", console.Yellow}, Repair: {"~", console.Yellow}, Recreate: {"*", console.Purple},
		Prune: {"-", console.Red}, Orphan: {"=", console.Faint}, Refuse: {"!", console.Red},
	}
)

// Detail says how much of a plan is written.
type Detail int

// The levels of Detail.
const (
	// Summary has two lines for a release, and what calls for attention.
	Summary Detail = iota
	NoFields
	FoldCRDs
	AllFields
)

// Print writes each release.
func (r *Report) Print(out *console.Printer, level Detail) {
	for i, release := range r.Releases {
		if i > 0 {
			out.Blank()
		}
		release.print(out, level)
	}
}

// PrintFleet writes the releases that call for attention, and a tally of all.
func (r *Report) PrintFleet(out *console.Printer, level Detail) {
	var changed, waves, refused, chartless, failed, unchanged int
	for _, release := range r.Releases {
		switch {
		case release.Refusal != nil:
			refused++
		case release.WithoutChart != "":
			chartless++
		case release.Changed():
			changed++
			waves += min(len(release.Rollout), 1)
		case release.Failure != "":
			failed++
		default:
			if unchanged++; len(release.Warnings) == 0 {
				continue
			}
		}
		release.print(out, level)
		out.Blank()
	}
	counts := []string{fmt.Sprintf("%d to change (%d in waves), %d refused", changed, waves, refused)}
	if chartless > 0 {
		counts = append(counts, fmt.Sprintf("%d without a chart", chartless))
	}
	if failed > 0 {
		counts = append(counts, fmt.Sprintf("%d failed already", failed))
	}
	out.Line(console.Bold, "%s: %s, %d unchanged.", console.Count(len(r.Releases), "release"), strings.Join(counts, ", "), unchanged)
}

func (r Release) print(out *console.Printer, level Detail) {
	name := r.Namespace + "/" + r.Name
	if r.Kind != v1alpha1.ChartReleaseKind {
		name = r.Kind + " " + name
	}
	out.Line(console.Bold, "%s: %s", name, r.headline())
	for _, change := range r.Changes {
		if level > Summary || change.Action == Refuse || change.Action == Recreate || change.Gap != "" {
			change.Print(out, level)
		}
	}
	for _, hook := range r.Hooks {
		if level > Summary {
			out.Line(console.Plain, "  > %-8s %s (%s)", "hook", hook.Ref, hook.Event)
		}
	}
	for _, risk := range r.Risks {
		out.Block(console.Purple, "Risk: ", risk.Message)
	}
	for _, warning := range r.Warnings {
		out.Block(console.Yellow, "Warning: ", warning)
	}
	if r.Failure != "" {
		out.Block(console.Yellow, "Warning: ", "the latest revision has failed: "+r.Failure)
	}
	switch {
	case r.Refusal == nil && r.WithoutChart != "":
		out.Block(console.Red, "Error: ", "without its chart, the release would keep running as it is: "+r.WithoutChart)
	case r.Refusal == nil:
		out.Line(console.Plain, "%s", r.tally())
	case r.Refusal.Reason == "":
		out.Block(console.Red, "Error: ", r.Refusal.Message)
	case slices.ContainsFunc(r.Changes, func(change Change) bool { return change.Action == Refuse }):
		out.Line(console.Red, "Refused (%s): the release would stall.", r.Refusal.Reason)
	default:
		out.Block(console.Red, "Refused ("+r.Refusal.Reason+"): ", r.Refusal.Message)
	}
}

func (r Release) headline() string {
	chart := strings.TrimSpace(r.Chart + " " + r.To)
	if r.From != "" && r.From != r.To {
		chart = fmt.Sprintf("%s %s -> %s", r.Chart, r.From, r.To)
	}
	verb := map[v1alpha1.Operation]string{
		v1alpha1.OperationInstall: "install ", v1alpha1.OperationUpgrade: "upgrade ",
		v1alpha1.OperationRollback: "roll back ", v1alpha1.OperationAdopt: "adopt ",
	}[r.Operation]
	return verb + chart
}

func (r Release) tally() string {
	if !r.Changed() {
		return "No changes."
	}
	counts := map[Action]int{}
	for _, change := range r.Changes {
		counts[change.Action]++
	}
	var parts []string
	for _, action := range actions {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}
	if len(r.Hooks) > 0 {
		parts = append(parts, console.Count(len(r.Hooks), "hook")+" to run")
	}
	return fmt.Sprintf("Plan: %s.", strings.Join(append(parts, fmt.Sprintf("%d unchanged", r.Unchanged)), ", "))
}

// Print writes the change.
func (c Change) Print(out *console.Printer, level Detail) {
	look := looks[c.Action]
	out.Line(look.style, "  %s %-8s %s", look.sign, c.Action, c.Ref)
	if c.Note != "" {
		out.Block(look.style, detail, c.Note)
	}
	if c.Gap != "" {
		out.Line(console.Red, "%sgap:       %s", detail, c.Gap)
	}
	if c.Recreate != nil && c.Action == Recreate {
		c.Recreate.print(out)
	}
	if level < FoldCRDs {
		return
	}
	if level == FoldCRDs && c.GroupKind() == object.CRD && len(c.Fields) > 0 {
		out.Line(console.Faint, "%s%s, which -o yaml shows", detail, console.Count(len(c.Fields), "changed field"))
		return
	}
	for _, field := range c.Fields[:min(len(c.Fields), maxFields)] {
		field.Print(out)
	}
	if more := len(c.Fields) - maxFields; more > 0 {
		out.Line(console.Faint, "%sand %d more, which -o yaml shows", detail, more)
	}
}

func (r *Replacement) print(out *console.Printer) {
	var forcing []string
	for _, change := range r.ForcedBy {
		forcing = append(forcing, change.Field)
	}
	out.Line(console.Purple, "%sforced by: %s", detail, strings.Join(forcing, ", "))
	out.Line(console.Purple, "%smethod:    %s", detail, r.Method)
	if r.Gap != "" {
		out.Line(console.Red, "%spods:      go down for a moment: %s", detail, r.Gap)
	} else if r.PodsStayUp != nil {
		out.Line(console.Purple, "%spods:      stay up", detail)
	}
}

// Print writes the field's change.
func (f Field) Print(out *console.Printer) {
	var from, to string
	switch {
	case f.From == nil:
		out.Line(console.Green, "%s+ %s: %s", detail, f.Path, shorten(f.To))
	case f.To == nil:
		out.Line(console.Red, "%s- %s: %s", detail, f.Path, shorten(f.From))
	case json.Unmarshal(f.From, &from) == nil && json.Unmarshal(f.To, &to) == nil && differInLines(from, to):
		out.Line(console.Plain, "%s~ %s:", detail, f.Path)
		printLines(out, strings.Split(strings.TrimSuffix(from, "\n"), "\n"), strings.Split(strings.TrimSuffix(to, "\n"), "\n"))
	default:
		out.Line(console.Plain, "%s~ %s: %s -> %s", detail, f.Path, f.From, f.To)
	}
}

// differInLines is false for texts that differ only in their last line end, which a list of lines would not show.
func differInLines(from, to string) bool {
	return strings.Contains(from+to, "\n") && strings.TrimSuffix(from, "\n") != strings.TrimSuffix(to, "\n")
}

func printLines(out *console.Printer, from, to []string) {
	show := func(style console.Style, sign string, lines []string) {
		for _, line := range lines {
			out.Line(style, "%s    %s %s", detail, sign, line)
		}
	}
	for i, hunk := range difflib.NewMatcher(from, to).GetGroupedOpCodes(contextLines) {
		if i > 0 {
			show(console.Faint, " ", []string{"…"})
		}
		for _, edit := range hunk {
			if edit.Tag == 'e' {
				show(console.Faint, " ", from[edit.I1:edit.I2])
				continue
			}
			show(console.Red, "-", from[edit.I1:edit.I2])
			show(console.Green, "+", to[edit.J1:edit.J2])
		}
	}
}

func shorten(value json.RawMessage) string { return fault.Truncate(string(value), maxValue) }
