package fields

import "testing"

func TestSameQuantity(t *testing.T) {
	for _, c := range []struct {
		field string
		a, b  any
		want  bool
	}{
		{"/resources/limits/memory", "2Gi", "2048Mi", true},
		{"/resources/requests/cpu", "500m", 0.5, true},
		{"/spec/hard/pods", "1k", int64(1000), true},
		{"/resources/limits/memory", "2Gi", "2G", false},
		{"/resources/limits/memory", nil, nil, false},
		{"/data/size", "2Gi", "2048Mi", false},
	} {
		if got := SameQuantity(ParsePointer(c.field), c.a, c.b); got != c.want {
			t.Errorf("%s, %v and %v: got %t", c.field, c.a, c.b, got)
		}
	}
}
