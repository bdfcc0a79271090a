package plan

import (
	"testing"

	"k8s.io/utils/ptr"
)

func TestSizeToPutBack(t *testing.T) {
	const charts = -1
	for name, c := range map[string]struct {
		listed                  *int32
		running                 int32
		scaledByOthers, settled bool
		want                    int32
	}{
		"an HPA's size":                  {new(int32(5)), 0, true, false, 5},
		"more pods than were last seen":  {new(int32(3)), 5, true, true, 5},
		"pods that the chart never had":  {new(int32(3)), 5, false, true, 3},
		"scaled to zero":                 {new(int32(0)), 0, true, true, 0},
		"an upgrade that gives the size": {new(int32(3)), 3, false, false, charts},
		"nothing is known":               {nil, 0, true, true, charts},
	} {
		if got := ptr.Deref(sizeToPutBack(c.listed, c.running, c.scaledByOthers, c.settled), charts); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
