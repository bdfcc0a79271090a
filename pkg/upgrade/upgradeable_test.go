package upgrade

import (
	"strings"
	"testing"
	"time"
)

func TestUpgradeable(t *testing.T) {
	now := time.Unix(1_000_000, 0)
	ago := func(minutes int) time.Time { return now.Add(-time.Duration(minutes) * time.Minute) }
	for _, tt := range []struct {
		name    string
		work    []Work
		blocked time.Time
		ok      bool
		says    string
		recheck time.Duration
	}{
		{"idle", nil, ago(1), true, "No handover", 0},
		{"young work", []Work{{"b", ago(4)}, {"a", ago(3)}, {"a", ago(5)}, {"old", ago(11)}}, time.Time{}, false, "of a, b.", 7 * time.Minute},
		{"stuck work", []Work{{"a", ago(10)}}, time.Time{}, true, "10m0s or longer", 0},
		{"a stream, nearly over", []Work{{"a", ago(1)}}, ago(8), false, "of a.", 2 * time.Minute},
		{"a stream, over", []Work{{"a", ago(1)}}, ago(10), true, "10m0s or longer", 0},
		{"skewed clock", []Work{{"a", ago(-600)}}, time.Time{}, false, "of a.", 10 * time.Minute},
	} {
		ok, message, recheck := Upgradeable(tt.work, tt.blocked, now, 10*time.Minute)
		if ok != tt.ok || recheck != tt.recheck || !strings.Contains(message, tt.says) {
			t.Errorf("%s: got %v, %q, %s", tt.name, ok, message, recheck)
		}
		if later, _, _ := Upgradeable(tt.work, now, now.Add(10*time.Minute), 10*time.Minute); !later {
			t.Errorf("%s: blocks past the limit", tt.name)
		}
	}
}
