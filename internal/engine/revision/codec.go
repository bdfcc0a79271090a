package revision

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"

	"k8s.io/utils/lru"

	"github.com/refit-operator/refit/internal/expansion"
)

const (
	// maxDecoded bounds what a Secret that a tenant made can unpack to.
	maxDecoded = 96 << 20
	cacheBytes = 24 << 20
)

// A compressor is a megabyte of tables, far more than most revisions.
var compressors = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return writer
}}

func digestOf(content []byte) string {
	sum := sha256.Sum256(content)
	return "sha256:" + hex.EncodeToString(sum[:])
}

func compress(content []byte) []byte {
	var packed bytes.Buffer
	writer, _ := compressors.Get().(*gzip.Writer)
	defer compressors.Put(writer)
	writer.Reset(&packed)
	_, _ = writer.Write(content) // A buffer takes every write.
	_ = writer.Close()
	return packed.Bytes()
}

// decompress unpacks what a tenant may have written. Only content with the digest that the status vouches for may be out of proportion.
func decompress(packed []byte, digest string) ([]byte, error) {
	content, err := expansion.Gunzip(packed, maxDecoded)
	if !errors.Is(err, expansion.ErrLimit) {
		return content, err
	}
	hash := sha256.New()
	if _, tooLarge := expansion.GunzipTo(hash, packed, maxDecoded); tooLarge != nil || fmt.Sprintf("sha256:%x", hash.Sum(nil)) != digest {
		return nil, err
	}
	return expansion.GunzipTrusted(packed, maxDecoded)
}

// Cache holds the revisions that were used last.
type Cache struct {
	mu      sync.Mutex
	entries *lru.Cache
	size    int
}

type cacheEntry struct {
	revision *Revision
	digest   string
	size     int
}

// NewCache returns an empty cache.
func NewCache() *Cache {
	c := &Cache{}
	c.entries = lru.NewWithEvictionFunc(0, func(_ lru.Key, value any) {
		evicted, _ := value.(cacheEntry)
		c.size -= evicted.size
	})
	return c
}

func (c *Cache) get(key string) cacheEntry {
	value, _ := c.entries.Get(key)
	entry, _ := value.(cacheEntry)
	return entry
}

func (c *Cache) drop(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
}

func (c *Cache) put(key string, entry cacheEntry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	c.entries.Add(key, entry)
	// The newest two stay whatever their size: an upgrade needs both in every reconcile.
	for c.size += entry.size; c.size > cacheBytes && c.entries.Len() > 2; {
		c.entries.RemoveOldest()
	}
}
