// Package watches reads watches.yaml, in which an operator lists its own kinds
// and their charts. The format is that of operator-sdk's helm-operator.
package watches

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// FileName is the file that an operator looks for in its working directory.
const FileName = "watches.yaml"

// Entry is one item of the file, as it is written.
type Entry struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
	// Chart is the path of one chart, or of a directory with versions of one.
	Chart                   string                `json:"chart"`
	WatchDependentResources *bool                 `json:"watchDependentResources,omitempty"`
	OverrideValues          map[string]string     `json:"overrideValues,omitempty"`
	Selector                *metav1.LabelSelector `json:"selector,omitempty"`
	ReconcilePeriod         *metav1.Duration      `json:"reconcilePeriod,omitempty"`
	DryRunOption            string                `json:"dryRunOption,omitempty"`
	// PinnedImages maps images, with their registry and tag, to those that run in their place.
	PinnedImages map[string]string `json:"pinnedImages,omitempty"`
}

// Watch is an Entry that has been checked, with its chart found and its overrides expanded.
type Watch struct {
	Kind         schema.GroupVersionKind
	Charts       Charts
	Overrides    Overrides
	Selector     labels.Selector
	PinnedImages map[string]string
	// Period is zero if the file gives none.
	Period time.Duration
	// Periodic leaves drift until the next period.
	Periodic bool
	// Rerender renders the chart again each period, for the sake of its lookups.
	Rerender bool
}

// Load reads a file. An error begins with the path and the line.
func Load(path string) ([]Watch, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the watches file: %w", err)
	}
	watches, err := parse(content, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return watches, nil
}

func parse(content []byte, dir string) ([]Watch, error) {
	items, err := decode(content)
	if err != nil {
		return nil, err
	}
	var watches []Watch
	for _, item := range items {
		watch, err := item.resolve(dir)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(watches, func(w Watch) bool { return w.Kind.GroupKind() == watch.Kind.GroupKind() }); i >= 0 {
			return nil, item.blame("kind", fmt.Errorf("%s is listed at line %d too: keep one, as a watch serves all versions of its kind",
				watch.Kind.GroupKind(), items[i].line))
		}
		watches = append(watches, watch)
	}
	return watches, nil
}

// seesCluster has Helm's dry-run options, and for each whether lookup finds anything.
var seesCluster = map[string]bool{"": false, "client": false, "true": false, "server": true, "none": true, "false": true}

func (i item) resolve(dir string) (watch Watch, err error) {
	for _, required := range [][2]string{{"version", i.Version}, {"kind", i.Kind}, {"chart", i.Chart}} {
		if required[1] == "" {
			return watch, i.blame(required[0], errors.New("it is required"))
		}
	}
	watch.Kind = schema.GroupVersionKind{Group: i.Group, Version: i.Version, Kind: i.Kind}
	watch.PinnedImages = i.PinnedImages
	watch.Periodic = i.WatchDependentResources != nil && !*i.WatchDependentResources
	var known bool
	if watch.Rerender, known = seesCluster[i.DryRunOption]; !known {
		return watch, i.blame("dryRunOption", fmt.Errorf("%q is unknown: write server or client", i.DryRunOption))
	}
	if i.ReconcilePeriod != nil {
		if watch.Period = i.ReconcilePeriod.Duration; watch.Period < 0 {
			return watch, i.blame("reconcilePeriod", errors.New("it is negative"))
		}
	}
	if watch.Selector = labels.Everything(); i.Selector != nil {
		if watch.Selector, err = metav1.LabelSelectorAsSelector(i.Selector); err != nil {
			return watch, i.blame("selector", err)
		}
	}
	if watch.Overrides, err = i.overrides(); err != nil {
		return watch, err
	}
	if watch.Charts, err = findCharts(i.Chart, dir); err != nil {
		return watch, i.blame("chart", err)
	}
	return watch, nil
}
