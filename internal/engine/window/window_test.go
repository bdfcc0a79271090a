package window

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
)

func windowOf(schedule string, duration time.Duration, zone string) []v1alpha1.Window {
	return []v1alpha1.Window{{Schedule: schedule, Duration: metav1.Duration{Duration: duration}, TimeZone: zone}}
}

func TestOpening(t *testing.T) {
	for name, c := range map[string]struct{ schedule, zone, now, want string }{
		"before":                  {"0 2 * * 6", "", "2030-01-01 12:00", "2030-01-05 02:00"},
		"as it opens":             {"0 2 * * 6", "", "2030-01-05 02:00", "2030-01-05 02:00"},
		"within":                  {"0 2 * * SAT", "", "2030-01-05 02:59", "2030-01-05 02:59"},
		"as it closes":            {"0 2 * * 6", "", "2030-01-05 03:00", "2030-01-12 02:00"},
		"past midnight":           {"30 23 * * 6", "", "2030-01-06 00:10", "2030-01-06 00:10"},
		"winter":                  {"0 2 * * 6", "Europe/Berlin", "2030-01-01 12:00", "2030-01-05 01:00"},
		"summer":                  {"0 2 * * 6", "Europe/Berlin", "2030-07-01 12:00", "2030-07-06 00:00"},
		"a skipped hour":          {"30 2 * * 0", "Europe/Berlin", "2030-03-30 12:00", "2030-03-31 01:30"},
		"a skipped hour, west":    {"30 2 * * 0", "America/New_York", "2030-03-09 12:00", "2030-03-10 07:30"},
		"a repeated hour, east":   {"30 2 * * 0", "Europe/Berlin", "2030-10-26 12:00", "2030-10-27 00:30"},
		"just after the change":   {"30 3 * * 0", "Europe/Berlin", "2030-10-26 12:00", "2030-10-27 02:30"},
		"each hour, repeated":     {"0 * * * *", "Europe/Berlin", "2030-10-27 01:30", "2030-10-27 01:30"},
		"a repeated hour is once": {"30 1 * * 0", "America/New_York", "2030-11-03 06:35", "2030-11-10 06:30"},
	} {
		schedule, err := Parse(windowOf(c.schedule, time.Hour, c.zone))
		now, _ := time.Parse(time.DateTime, c.now+":00")
		if got := schedule.Opening(now).UTC().Format(time.DateTime); err != nil || got != c.want+":00" {
			t.Errorf("%s: got %s and %v, want %s", name, got, err, c.want)
		}
	}
}

func TestADailyWindowIsOpenAtItsOpeningAndNeverADayAway(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	zones := []string{"", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"}
	for range 5000 {
		given := windowOf(fmt.Sprintf("%d %d * * *", random.IntN(60), random.IntN(24)), time.Duration(1+random.IntN(300))*time.Minute, zones[random.IntN(len(zones))])
		schedule, err := Parse(given)
		now := time.Date(2030, 1, 1, 0, random.IntN(365*24*60), 0, 0, time.UTC)
		opening := schedule.Opening(now)
		if err != nil || opening.Before(now) || opening.Sub(now) > 25*time.Hour || !schedule.Opening(opening).Equal(opening) {
			t.Fatalf("%+v at %s opens at %s: %v", given, now, opening, err)
		}
	}
}

func TestABadWindowIsNamed(t *testing.T) {
	for says, given := range map[string][]v1alpha1.Window{
		"no cron schedule":  windowOf("@every 1h", time.Hour, ""),
		"weekday from 0":    windowOf("0 2 * * 7", time.Hour, ""),
		"never opens":       windowOf("0 2 30 2 *", time.Hour, ""),
		"stray comma":       windowOf(", * * * *", time.Hour, ""),
		"move that":         windowOf("TZ=UTC", time.Hour, ""),
		"unknown time zone": windowOf("0 2 * * 6", time.Hour, "Berlin"),
		"needs a duration":  windowOf("0 2 * * 6", 0, ""),
	} {
		if _, err := Parse(given); !strings.Contains(fmt.Sprint(err), says) || !strings.Contains(err.Error(), given[0].Schedule) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}
