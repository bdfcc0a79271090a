package kube

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

func TestAWriteCountsUntilTheWatchHasPassedIt(t *testing.T) {
	for _, tt := range []struct {
		name, written, seenBefore, seenAfter string
		counts                               bool
	}{
		{"the watch trails", "10", "8", "9", true},
		{"the watch catches up", "10", "9", "10", false},
		{"the watch goes past, as after a deletion", "10", "9", "11", false},
		{"the watch was first", "10", "10", "10", false},
		{"the watch has not begun", "10", "", "", false},
		{"the versions have no order", "b", "a", "a", false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var writes ahead
			store := cache.NewStore(cache.MetaNamespaceKeyFunc)
			summary := &Summary{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", ResourceVersion: tt.written}}
			store.Bookmark(tt.seenBefore)
			writes.add(summary, store)
			store.Bookmark(tt.seenAfter)
			if got := writes.get(cache.NewObjectName("shop", "web"), store); (got == summary) != tt.counts {
				t.Errorf("got %v", got)
			}
			if writes.dropPassed(store); (len(writes.written) > 0) != tt.counts {
				t.Errorf("%d writes are kept", len(writes.written))
			}
		})
	}
}
