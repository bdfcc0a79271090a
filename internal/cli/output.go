package cli

import (
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/internal/console"
)

// outputFormat is the flag -o. Empty, it means the command's own form.
type outputFormat string

const (
	formatJSON outputFormat = "json"
	formatYAML outputFormat = "yaml"
)

func (f *outputFormat) String() string { return string(*f) }
func (*outputFormat) Type() string     { return "format" }

func (f *outputFormat) Set(value string) error {
	if *f = outputFormat(value); *f != formatJSON && *f != formatYAML {
		return errors.New("it must be json or yaml")
	}
	return nil
}

func (f *outputFormat) bind(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "print json or yaml")
	complete(cmd, "output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
}

// write prints value in the format, or else lets text print it.
func (f *outputFormat) write(cmd *cobra.Command, value any, text func(*console.Printer)) error {
	out := cmd.OutOrStdout()
	switch *f {
	case formatJSON:
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	case formatYAML:
		encoded, err := yaml.Marshal(value)
		if err == nil {
			_, err = out.Write(encoded)
		}
		return err
	default:
		printer := console.New(out)
		text(printer)
		return printer.Err()
	}
}

func warn(cmd *cobra.Command, warnings ...string) {
	for _, warning := range warnings {
		console.New(cmd.ErrOrStderr()).Block(console.Yellow, "Warning: ", warning)
	}
}
