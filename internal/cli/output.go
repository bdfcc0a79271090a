package cli

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/internal/cli/console"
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

// document is a Kubernetes object to print.
type document struct {
	comment string
	content runtime.Object
}

func documentsOf(objects []runtime.Object) []document {
	documents := make([]document, len(objects))
	for i, obj := range objects {
		documents[i].content = obj
	}
	return documents
}

// writeObjects prints what kubectl can apply: YAML documents, or in JSON a List.
func (f *outputFormat) writeObjects(cmd *cobra.Command, documents []document) error {
	if *f == formatJSON {
		list := metav1.List{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: []runtime.RawExtension{}}
		for _, document := range documents {
			list.Items = append(list.Items, runtime.RawExtension{Object: document.content})
		}
		return f.write(cmd, list, nil)
	}
	var stream bytes.Buffer
	for i, document := range documents {
		encoded, err := yaml.Marshal(document.content)
		if err != nil {
			return err
		}
		if i > 0 {
			stream.WriteString("---\n")
		}
		if document.comment != "" {
			stream.WriteString("# " + console.Escape(document.comment) + "\n")
		}
		stream.Write(encoded)
	}
	_, err := stream.WriteTo(cmd.OutOrStdout())
	return err
}
