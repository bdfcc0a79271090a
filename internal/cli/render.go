package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/analysis/offline"
)

type renderFlags struct {
	rendering
	version     string
	showSecrets bool
}

func newRenderCommand() *cobra.Command {
	var flags renderFlags
	cmd := &cobra.Command{
		Use:   "render (NAME | -f FILE)",
		Short: "Print the objects and hooks of a release's chart",
		Long: `Print a release's objects and hooks as a first install would render them: lookup finds nothing,
and generated values are new. A cluster, if one is configured, gives its APIs and what valuesFrom names.`,
		Example: `  refit render -f release.yaml --offline
  refit render web --version 1.1.0`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.with(cmd, args, func(bench workbench) error { return flags.run(cmd, bench) })
		},
	}
	flags.bind(cmd)
	cmd.Flags().StringVar(&flags.version, "version", "", "render this chart version")
	cmd.Flags().BoolVar(&flags.showSecrets, "show-secrets", false, "print Secret values instead of masking them")
	return cmd
}

func (f *renderFlags) run(cmd *cobra.Command, bench workbench) error {
	pin(bench.Releases, f.version)
	var objects []offline.Rendered
	for _, release := range bench.Releases {
		rendered, warnings, err := bench.render(cmd.Context(), release)
		if err != nil {
			return bench.Explain(release, err)
		}
		objects = append(objects, rendered...)
		for _, warning := range warnings {
			warn(cmd, bench.Secrets.Clean(warning))
		}
	}
	if !f.showSecrets && bench.Mask(objects) {
		warn(cmd, "Secret values are masked; --show-secrets prints them")
	}
	documents := make([]document, len(objects))
	for i, obj := range objects {
		documents[i] = document{comment: "Source: " + obj.Template, content: obj.Content}
	}
	return f.format.writeObjects(cmd, documents)
}

func (w workbench) render(ctx context.Context, release *v1alpha1.ChartRelease) (objects []offline.Rendered, warnings []string, err error) {
	version, err := w.Version(ctx, release)
	if err != nil {
		return nil, nil, err
	}
	drafter, err := w.Drafter(ctx, release, version)
	if err != nil {
		return nil, nil, err
	}
	content, err := offline.Install(ctx, drafter)
	if err != nil {
		return nil, nil, err
	}
	if release.Spec.Test.Enable {
		content.Hooks = append(content.Hooks, content.Tests...)
	}
	objects, err = offline.Objects(content)
	return objects, content.Warnings, err
}
