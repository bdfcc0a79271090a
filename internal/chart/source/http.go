package source

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"strings"
)

// fetchIndex lists every chart of an HTTP repository.
func fetchIndex(ctx context.Context, w *wire, previous listing) (listing, error) {
	header := http.Header{}
	if previous.etag != "" {
		header.Set("If-None-Match", previous.etag)
	}
	resp, body, err := request{what: "index.yaml", url: w.base.String() + "/index.yaml", header: header, limit: maxIndexBytes}.send(ctx, w)
	if err != nil {
		return listing{}, err
	}
	if resp.StatusCode == http.StatusNotModified {
		return previous, nil
	}
	charts, err := parseIndex(body)
	return listing{charts: charts, etag: resp.Header.Get("ETag")}, err
}

// resolveChartURL makes the URL in an index entry absolute.
func resolveChartURL(base *url.URL, reference string) (*url.URL, error) {
	directory, _ := url.Parse(base.String() + "/")
	u, err := directory.Parse(reference)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" && !isOCI(u) {
		return nil, unavailable("index.yaml gives this version no http, https or oci URL")
	}
	return u, nil
}

// splitOCIReference takes oci://host/path/chart:tag apart. The tag may be missing.
func splitOCIReference(u *url.URL) (repository, chart, version string) {
	directory, last := path.Split(u.Path)
	chart, tag, _ := strings.Cut(last, ":")
	return "oci://" + u.Host + directory, chart, versionOfTag(tag)
}
