package history

import (
	"cmp"
	"fmt"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/cli/plan"
)

// PrintTable writes a line for each revision.
func PrintTable(out *console.Printer, revisions []Revision, withCause bool) {
	rows := []console.Row{{Cells: []string{"REVISION", "OPERATION", "CHART", "VERSION", "STARTED", "OUTCOME", "CAUSE"}}}
	for _, entry := range revisions {
		rows = append(rows, console.Row{Cells: []string{
			fmt.Sprint(entry.Number), string(entry.Operation), entry.Chart, entry.Version, entry.StartedAt.UTC().Format(time.RFC3339), entry.Outcome, cmp.Or(entry.Cause, "-"),
		}})
	}
	for i := range rows {
		if !withCause {
			rows[i].Cells = rows[i].Cells[:len(rows[i].Cells)-1]
		}
	}
	out.Table("", rows)
}

// Print writes the table, and then the values or the difference.
func (r *Report) Print(out *console.Printer) {
	if len(r.Revisions) == 0 {
		out.Line(console.Plain, "It has no revision yet.")
		return
	}
	PrintTable(out, r.Revisions, true)
	section := func(title string) {
		out.Blank()
		out.Line(console.Bold, "%s", title)
	}
	if values, _ := yaml.JSONToYAML(r.Values); r.Values != nil {
		section("Values:")
		out.Block(console.Plain, "  ", string(values))
	}
	if log := r.Revisions[0].HookLog; r.Values != nil && log != "" {
		section("The end of the failed hook's log:")
		out.Block(console.Plain, "  ", log)
	}
	if r.Difference != nil {
		section("Values: " + console.Count(len(r.Difference.Values), "change"))
		for _, field := range r.Difference.Values {
			field.Print(out)
		}
		section("Objects: " + console.Count(len(r.Difference.Objects), "change"))
		for _, change := range r.Difference.Objects {
			change.Print(out, plan.FoldCRDs)
		}
	}
	for _, warning := range r.Warnings {
		out.Block(console.Yellow, "Warning: ", warning)
	}
}
