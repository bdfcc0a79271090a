package fields

import (
	"encoding/json"
	"sync"

	"github.com/refit-operator/refit/internal/kube/object"
)

const maxRememberedSets = 4096

// Releases of one chart own the same sets, so few distinct ones are ever parsed.
var canonical = struct {
	sync.Mutex
	hashes map[string]string
}{hashes: map[string]string{}}

// canonicalHash digests a FieldsV1 document whatever the order of its keys,
// which differs between a metadata watch and a decoded object.
func canonicalHash(raw []byte) string {
	spelling := object.Hash(raw)
	canonical.Lock()
	defer canonical.Unlock()
	if hash, known := canonical.hashes[spelling]; known {
		return hash
	}
	var tree any
	if json.Unmarshal(raw, &tree) == nil {
		raw, _ = json.Marshal(tree) // Decoded JSON always encodes.
	}
	if len(canonical.hashes) >= maxRememberedSets {
		clear(canonical.hashes)
	}
	canonical.hashes[spelling] = object.Hash(raw)
	return canonical.hashes[spelling]
}
