package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"

	"go.yaml.in/yaml/v2"

	"github.com/refit-operator/refit/internal/expansion"
	"github.com/refit-operator/refit/pkg/render"
)

const (
	indexPartBytes = 256 << 10
	// maxIndexNodes bounds what is parsed at once. A YAML node takes over a
	// hundred bytes of memory, and as few as two of input.
	maxIndexNodes     = 500_000
	maxIndexPartBytes = 24 * mib
	maxURLBytes       = 4096
)

var errNotAnIndex = unavailable("its index.yaml is not a chart repository index; check the URL, or make one with `helm repo index`")

// parsing admits one parser at a time, so that their memory does not add up.
var parsing sync.Mutex

// indexFile is as much of an index.yaml as is needed to download from it.
type indexFile struct {
	APIVersion string                  `json:"apiVersion" yaml:"apiVersion"`
	Entries    map[string][]indexEntry `json:"entries"`
}

type indexEntry struct {
	Version string   `json:"version"`
	Digest  string   `json:"digest"`
	URLs    []string `json:"urls"`
}

// parseIndex reads an index in YAML or JSON, and skips entries it cannot use.
func parseIndex(data []byte) (map[string]listedChart, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	charts, err := parseIndexParts(splitIndex(data, indexPartBytes))
	if errors.Is(err, errNotAnIndex) && len(data) > indexPartBytes {
		// An alias may refer to an anchor in another part.
		return parseIndexParts(slices.Values([][]byte{data}))
	}
	return charts, err
}

func parseIndexParts(parts iter.Seq[[]byte]) (map[string]listedChart, error) {
	found := map[string]map[string]artifact{}
	var count int
	var isIndex bool
	for part := range parts {
		index, err := decodeIndex(part)
		if err != nil {
			return nil, err
		}
		isIndex = isIndex || index.APIVersion != "" || index.Entries != nil
		for name, entries := range index.Entries {
			if count += len(entries); count > maxVersions {
				return nil, fail(render.ErrLimit, "index.yaml lists more than %d versions", maxVersions)
			}
			addEntries(found, name, entries)
		}
	}
	if !isIndex {
		return nil, errNotAnIndex
	}
	charts := make(map[string]listedChart, len(found))
	for name, artifacts := range found {
		if versions := sortedVersions(slices.Collect(maps.Keys(artifacts))); len(versions) > 0 {
			charts[name] = listedChart{versions: versions, artifacts: artifacts}
		}
	}
	return charts, nil
}

func addEntries(found map[string]map[string]artifact, name string, entries []indexEntry) {
	for _, e := range entries {
		if len(e.URLs) == 0 || len(e.URLs[0]) > maxURLBytes || max(len(name), len(e.Version), len(e.Digest)) > maxNameBytes {
			continue
		}
		if found[name] == nil {
			found[name] = map[string]artifact{}
		}
		if _, repeated := found[name][e.Version]; !repeated {
			found[name][e.Version] = artifact{version: e.Version, url: e.URLs[0], digest: e.Digest}
		}
	}
}

// decodeIndex drops the parsers' errors, which quote the response.
func decodeIndex(data []byte) (indexFile, error) {
	var index indexFile
	parsing.Lock()
	defer parsing.Unlock()
	decode, budget := yaml.Unmarshal, expansion.Budget{MaxBytes: maxIndexPartBytes, MaxItems: maxIndexNodes}
	var err error
	switch {
	case !json.Valid(data):
		err = budget.Charge(data)
	case bytes.Count(data, []byte(",")) > 4*maxIndexNodes: // This decoder builds no tree, so only the items of lists count.
		err = render.ErrLimit
	default:
		decode = json.Unmarshal
	}
	if errors.Is(err, render.ErrLimit) {
		return index, fail(render.ErrLimit, "index.yaml has too many values to parse at once; write it with `helm repo index`")
	}
	if err != nil || decode(data, &index) != nil {
		return index, errNotAnIndex
	}
	return index, nil
}

// splitIndex cuts an index, in the layout that Helm writes, into smaller
// indexes of about size bytes. Public ones reach tens of megabytes, and parsed
// whole would take more memory than the rest of the operator. Any other layout
// stays in one part.
func splitIndex(data []byte, size int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var heading, chartLine []byte
		var start, offset int
		var inEntries bool
		for line := range bytes.Lines(data) {
			switch text := bytes.TrimLeft(line, " "); {
			case len(bytes.TrimSpace(text)) == 0, text[0] == '#':
			case len(text) == len(line):
				inEntries, chartLine = string(bytes.TrimSpace(line)) == "entries:", nil
			case !inEntries, len(line)-len(text) != 2:
			case !bytes.HasPrefix(text, []byte("- ")):
				chartLine = line
			case offset-start >= size && len(chartLine) <= maxNameBytes && bytes.HasSuffix(bytes.TrimSpace(chartLine), []byte(":")):
				if !yield(slices.Concat(heading, data[start:offset])) {
					return
				}
				heading, start = slices.Concat([]byte("entries:\n"), chartLine), offset
			}
			offset += len(line)
		}
		if heading == nil {
			yield(data)
			return
		}
		yield(slices.Concat(heading, data[start:]))
	}
}
