package cli

import (
	"github.com/refit-operator/refit/internal/analysis/check"
	"github.com/refit-operator/refit/internal/cli/console"
)

// printCheck writes the report of `refit check` as text.
func printCheck(out *console.Printer, r *check.Report) {
	out.Line(console.Bold, "%s %s -> %s", r.Chart, r.From, r.To)
	for _, change := range r.Changes {
		out.Line(console.Purple, "  * %s (%s)", change.Ref, change.Template)
		for _, field := range change.Fields {
			if out.Line(console.Plain, "      %s", field.Field); field.From != field.To {
				out.Line(console.Red, "        - %s", field.From)
				out.Line(console.Green, "        + %s", field.To)
			}
		}
		switch {
		case change.OnlyAsInstall:
			out.Line(console.Faint, "      This holds only where each version is rendered as an install, as by `helm template`")
		case change.Consent != "":
			out.Line(console.Red, "      Refit recreates it only with consent, as %s", change.Consent)
		default:
			out.Line(console.Faint, "      Refit recreates it: %s", change.Method)
		}
		if change.Accepted {
			out.Line(console.Faint, "      It is accepted")
		}
	}
	for _, succession := range r.Successions {
		out.Line(console.Yellow, "  > %s becomes %s", succession.From, succession.To)
		if succession.Note != "" {
			out.Line(console.Faint, "      %s", succession.Note)
		}
	}
	for _, warning := range r.Warnings {
		out.Block(console.Yellow, "Warning: ", warning)
	}
	switch changed := console.Count(len(r.Changes), "object"); {
	case len(r.Changes) == 0:
		out.Line(console.Plain, "No immutable field changes.")
	case r.HasUnaccepted():
		out.Line(console.Plain, "Immutable fields change in %s.", changed)
	default:
		out.Line(console.Plain, "Immutable fields change in %s. Each is accepted.", changed)
	}
}
