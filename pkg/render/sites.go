package render

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
)

// A generated value belongs to the call that made it, and Helm's engine does not
// tell a function where it was called. So the templates are rewritten to say so:
//
//	sites.go     what a site is, and the index of a chart's sites
//	marker.go    finds the sites in a template and marks them
//	tracker.go   follows the marks during a render and names each call
//	store.go     keeps the values by those names
//	reworded.go  matches old names to new ones after a chart upgrade

// site is a place in a template that calls a generator or another template. It
// is named by the code around it, and not by its line, which upgrades move.
type site struct {
	// id covers the slot and the exact code.
	id string
	// slot covers where the result goes: template, object, key or variable, callee.
	slot string
	// traits are what a reworded version of the site is likely to keep.
	traits []string
	// generator is the function called, unless the site calls a template.
	generator string
	// loops numbers the range actions around the site.
	loops []int
	// shared is set if the chart stores the result for later callers, so that it
	// does not matter who calls first.
	shared bool
}

// siteIndex holds a chart's sites and its marked templates.
type siteIndex struct {
	sites  []*site
	loops  int
	known  map[string]bool // every id and slot
	marked map[*common.File]string
}

func newSiteIndex(root *helmchart.Chart) *siteIndex {
	index := &siteIndex{known: map[string]bool{}, marked: map[*common.File]string{}}
	for chart := range allCharts(root) {
		for _, template := range chart.Templates {
			if text, changed := markTemplate(index, chart.Name()+"/"+template.Name, string(template.Data)); changed {
				index.marked[template] = text
			}
		}
	}
	return index
}

// add registers a site and returns its number.
func (x *siteIndex) add(s *site) int {
	x.known[s.id], x.known[s.slot] = true, true
	x.sites = append(x.sites, s)
	return len(x.sites) - 1
}

// mark returns a copy of the tree with marked templates.
func (x *siteIndex) mark(tree *helmchart.Chart) *helmchart.Chart {
	tree = cloneTree(tree)
	for chart := range allCharts(tree) {
		// The path holds the aliases, which tell two uses of one subchart apart.
		directory := strings.TrimPrefix(chart.ChartFullPath(), tree.Name())
		chart.Templates = slices.Clone(chart.Templates)
		for i, template := range chart.Templates {
			text, isMarked := x.marked[template]
			if !isMarked {
				continue
			}
			if !strings.HasPrefix(path.Base(template.Name), "_") {
				text = markFile(directory, template.Name, text)
			}
			chart.Templates[i] = &common.File{Name: template.Name, Data: []byte(text)}
		}
	}
	return tree
}

func markFile(directory, name, text string) string {
	open := "{{"
	if strings.HasSuffix(text, "{") {
		open = " {{- "
	}
	return fmt.Sprintf(`{{%s %q %q}}%s%s%s ""}}`, fileFunc, directory, name, text, open, leaveFunc)
}

// hash returns 12 characters that stand for a list of strings.
func hash(parts ...string) string {
	sum := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(sum, "%d:%s", len(part), part)
	}
	return base64.RawURLEncoding.EncodeToString(sum.Sum(nil)[:9])
}
