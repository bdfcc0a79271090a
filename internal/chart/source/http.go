package source

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"strings"
)

// fetchIndex lists every chart of an HTTP repository.
func (r *repository) fetchIndex(ctx context.Context, w *wire, previous listing) (listing, error) {
	header := http.Header{}
	if previous.etag != "" {
		header.Set("If-None-Match", previous.etag)
	}
	index, err := r.resolveURL("index.yaml")
	if err != nil {
		return listing{}, err
	}
	resp, body, err := request{what: "index.yaml", url: index.String(), header: header, limit: maxIndexBytes}.send(ctx, w)
	if err != nil {
		return listing{}, err
	}
	if resp.StatusCode == http.StatusNotModified {
		return previous, nil
	}
	charts, err := parseIndex(body)
	return newListing(charts, resp.Header.Get("ETag")), err
}

// resolveURL makes the URL in an index entry absolute. As in Helm, a relative one gets the repository's query.
func (r *repository) resolveURL(reference string) (*url.URL, error) {
	directory, _ := url.Parse(r.base.String() + "/")
	u, err := directory.Parse(reference)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" && !isOCI(u) {
		return nil, unavailable("index.yaml gives this version no http, https or oci URL")
	}
	if given, _ := url.Parse(reference); given.Host == "" && r.id.query != "" {
		u.RawQuery = r.id.query
	}
	return u, nil
}

// splitOCIReference takes oci://host/path/chart:tag apart. The tag may be missing.
func splitOCIReference(u *url.URL) (repository, chart, version string) {
	directory, last := path.Split(u.Path)
	chart, tag, _ := strings.Cut(last, ":")
	return "oci://" + u.Host + directory, chart, versionOfTag(tag)
}
