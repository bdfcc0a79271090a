package upgrade

import "testing"

func TestParseStamp(t *testing.T) {
	for text, want := range map[string]Stamp{
		"0.1.0-2":           {"0.1.0", 2},
		"1.0.0-rc-1-12":     {"1.0.0-rc-1", 12},
		"1.0.0-3+build-4-0": {"1.0.0-3+build-4", 0},
	} {
		if got, err := ParseStamp(text); err != nil || got != want {
			t.Errorf("ParseStamp(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "2", "-2", "0.1.0", "0.1.0-", "0.1.0-rc", "0.1.0-+2", "0.1.0-99999999999999999999"} {
		if got, err := ParseStamp(text); err == nil {
			t.Errorf("ParseStamp(%q) = %v; want an error", text, got)
		}
	}
}

func FuzzStampRoundTrip(f *testing.F) {
	f.Add("1.0.0-rc-1", int64(7))
	f.Fuzz(func(t *testing.T, version string, generation int64) {
		if version == "" || generation < 0 {
			t.Skip("not a stamp")
		}
		want := Stamp{version, generation}
		if got, err := ParseStamp(want.String()); err != nil || got != want {
			t.Errorf("ParseStamp(%q) = %v, %v", want, got, err)
		}
	})
}

func TestNewerThan(t *testing.T) {
	for _, tt := range []struct {
		stamped, running string
		want             bool
	}{
		{"0.10.0", "0.9.0", true},
		{"1.0.0", "1.0.0-rc.1", true},
		{"1.0.0", "v1.0.0", false},
		{"0.9.0", "0.10.0", false},
		{"dev", "0.1.0", false},
		{"0.1.0", "dev", false},
	} {
		if got := (Stamp{OperatorVersion: tt.stamped}).NewerThan(tt.running); got != tt.want {
			t.Errorf("%s newer than %s = %v", tt.stamped, tt.running, got)
		}
	}
}
