package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/version"
)

type build struct {
	Version   string `json:"version"`
	Commit    string `json:"commit,omitempty"`
	GoVersion string `json:"goVersion"`
	Platform  string `json:"platform"`
}

func newVersionCommand() *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  refit version -o json              # with the commit and the platform",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			this := build{Version: version.Version, Commit: version.Commit(), GoVersion: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			return format.write(cmd, this, func(out *console.Printer) { out.Line(console.Plain, "%s", this.Version) })
		},
	}
	format.bind(cmd)
	return cmd
}
