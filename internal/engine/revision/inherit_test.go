package revision

import "testing"

func TestAGeneratedTextIsTracedOnlyToOneLineOfItsLength(t *testing.T) {
	const made, rendered = "AAAAAA", "user: admin\npassword: AAAAAA\n"
	for password, want := range map[string]bool{
		"s3cret": true, `a "b"!`: true, "longer1": false, "a\nb: c": false, "a\rb: c": false, "a\u2028b:": false,
	} {
		text, found := inPlaceOf(made, rendered, "user: admin\npassword: "+password+"\n")
		if found != want || (found && text != password) {
			t.Errorf("%q: got %q, %t", password, text, found)
		}
	}
}
