package upgrade

import "testing"

func FuzzParseStamp(f *testing.F) {
	f.Add("1.0.0-rc-1-12")
	f.Add("0.1.0--02")
	f.Fuzz(func(t *testing.T, text string) {
		stamp, err := ParseStamp(text)
		if err != nil {
			return
		}
		if again, err := ParseStamp(stamp.String()); err != nil || again != stamp || stamp.NewerThan(stamp.OperatorVersion) {
			t.Errorf("%q is %v, which is read back as %v, %v", text, stamp, again, err)
		}
	})
}
