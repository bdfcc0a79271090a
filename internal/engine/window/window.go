// Package window says when maintenance windows are open. It reads no clock.
package window

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The operator's image has no zone files.

	"github.com/robfig/cron/v3"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// maxShift is more than any zone moves its clocks by.
const maxShift = 3 * time.Hour

var fiveFields = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)

var emptyItem = regexp.MustCompile(`(^|[\s,]),|,(\s|$)`)

// Schedule is a set of windows. An empty one is always open.
type Schedule []window

type window struct {
	opens    cron.Schedule
	duration time.Duration
	zone     *time.Location
	// hourly is true if the schedule names no hour, so that a change of the clocks means nothing to it.
	hourly bool
}

// Parse returns an error that names the first window which is flawed.
func Parse(windows []v1alpha1.Window) (schedule Schedule, _ error) {
	for _, given := range windows {
		parsed, err := parse(given)
		if err != nil {
			return nil, fmt.Errorf("the window %.128q %w", given.Schedule, err)
		}
		schedule = append(schedule, parsed)
	}
	return schedule, nil
}

func parse(given v1alpha1.Window) (window, error) {
	zone, err := time.LoadLocation(given.TimeZone)
	switch {
	case err != nil, zone == time.Local:
		return window{}, fmt.Errorf("has the unknown time zone %.64q: write one such as Europe/Berlin", given.TimeZone)
	case given.Duration.Duration <= 0:
		return window{}, errors.New("needs a duration, such as 4h")
	case strings.Contains(given.Schedule, "="):
		return window{}, errors.New("has a time zone in its schedule: move that to timeZone")
	case emptyItem.MatchString(given.Schedule):
		return window{}, errors.New("has a stray comma: write a list as in 1,15")
	}
	opens, err := fiveFields.Parse(given.Schedule)
	if err != nil {
		return window{}, fmt.Errorf("is no cron schedule (%w): write the minute, hour, day, month and weekday from 0 to 6, as in \"0 2 * * 6\"", err)
	}
	if opens.Next(time.Time{}).IsZero() {
		return window{}, errors.New("never opens: choose a day that its month has")
	}
	return window{opens, given.Duration.Duration, zone, strings.Fields(given.Schedule)[1] == "*"}, nil
}

// Opening returns now if a window is open, and else the time when the next one opens.
func (s Schedule) Opening(now time.Time) time.Time {
	if len(s) == 0 {
		return now
	}
	openings := make([]time.Time, len(s))
	for i, w := range s {
		openings[i] = w.opening(now)
	}
	return slices.MinFunc(openings, time.Time.Compare)
}

func (w window) opening(now time.Time) time.Time {
	switch start := w.firstAfter(now.Add(-w.duration)); {
	case start.IsZero(): // Cron looks five years ahead, and 29 February can be further.
		return now.AddDate(1, 0, 0)
	case start.After(now):
		return start
	default:
		return now
	}
}

// firstAfter steps through the schedule in UTC, and reads each result as a local time. In the zone
// itself, cron would skip a window when the clocks go forward, and open it twice when they go back.
func (w window) firstAfter(t time.Time) time.Time {
	if w.hourly {
		return w.opens.Next(t.In(w.zone))
	}
	for wall := wallClock(t.In(w.zone)).Add(-maxShift); ; {
		wall = w.opens.Next(wall)
		if wall.IsZero() {
			return wall
		}
		if start := w.at(wall); start.After(t) {
			return start
		}
	}
}

// at takes the first of a time that the zone repeats, and moves one that it skips forward, as its clocks are.
func (w window) at(wall time.Time) time.Time {
	local := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), 0, 0, w.zone)
	_, earlierOffset := local.Add(-maxShift).Zone()
	first := wall.Add(-time.Duration(earlierOffset) * time.Second).In(w.zone)
	if wallClock(local).Equal(wall) && !wallClock(first).Equal(wall) {
		return local
	}
	return first
}

// wallClock returns the time in UTC at which clocks there show what t's do.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}
