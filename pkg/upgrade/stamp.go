package upgrade

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// Stamp records which operator version last brought which generation of a
// release to completion. It is the value of status.reconciledVersion.
type Stamp struct {
	OperatorVersion string
	Generation      int64
}

// String returns the stamp as "<operator version>-<generation>".
func (s Stamp) String() string {
	return s.OperatorVersion + "-" + strconv.FormatInt(s.Generation, 10)
}

// ParseStamp reads what String wrote. It splits at the last dash, since a
// version may contain dashes of its own.
func ParseStamp(text string) (Stamp, error) {
	if dash := strings.LastIndexByte(text, '-'); dash > 0 {
		generation, err := strconv.ParseInt(text[dash+1:], 10, 64)
		stamp := Stamp{OperatorVersion: text[:dash], Generation: generation}
		if err == nil && stamp.String() == text {
			return stamp, nil
		}
	}
	return Stamp{}, fmt.Errorf("reconciledVersion %q is not <operator version>-<generation>, such as 0.1.0-2", text)
}

// NewerThan reports whether the stamp was written by a later operator than
// operatorVersion. It is false if either is not a semantic version.
func (s Stamp) NewerThan(operatorVersion string) bool {
	stamped, err := semver.NewVersion(s.OperatorVersion)
	if err != nil {
		return false
	}
	running, err := semver.NewVersion(operatorVersion)
	return err == nil && stamped.GreaterThan(running)
}
