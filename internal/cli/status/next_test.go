package status

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestNextQuotesAVersionAsItIs(t *testing.T) {
	got := next(Summary{Kind: "ChartRelease", Name: "web", Namespace: "shop", Ready: metav1.ConditionTrue, Available: "2.0.0+RELEASE"}, metav1.Condition{})
	if want := "`refit plan web -n shop --version 2.0.0+RELEASE`"; !strings.Contains(got, want) {
		t.Errorf("%s is missing from %q", want, got)
	}
}
