package revision

import (
	"bytes"
	"encoding/json"
)

// maxEntries is several times what a release of 5,000 objects has outside its objects' bodies.
const maxEntries = 500_000

// decodeUnvouched decodes a revision that a tenant may have written, or returns nil.
// Three bytes of JSON can decode to hundreds, so its entries are counted first.
func decodeUnvouched(content []byte) *Revision {
	// Valid also bounds the depth, which Token does not.
	if !json.Valid(content) {
		return nil
	}
	revision := &Revision{}
	counter := entryCounter{Decoder: json.NewDecoder(bytes.NewReader(content))}
	if !counter.fits() || json.Unmarshal(content, revision) != nil {
		return nil
	}
	return revision
}

type entryCounter struct {
	*json.Decoder
	count int
}

// fits reads one value, and reports whether the entries so far are within maxEntries.
func (c *entryCounter) fits() bool {
	token, err := c.Token()
	if c.count++; err != nil || c.count > maxEntries {
		return false
	}
	if _, nests := token.(json.Delim); !nests {
		return true
	}
	next := c.fits
	if token == json.Delim('{') {
		next = c.memberFits
	}
	for c.More() {
		if !next() {
			return false
		}
	}
	_, err = c.Token()
	return err == nil
}

// memberFits does not look into an object's body, which stays encoded.
func (c *entryCounter) memberFits() bool {
	key, err := c.Token()
	if key == "body" {
		return c.Decode(new(json.RawMessage)) == nil
	}
	return err == nil && c.fits()
}
