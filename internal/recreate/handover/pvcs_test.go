package handover

import (
	"strings"
	"testing"
)

func claimsOf(entries ...string) string {
	for i, entry := range entries {
		name, size, _ := strings.Cut(entry, " ")
		entries[i] = "{metadata: {name: " + name + "}, spec: {resources: {requests: {storage: " + size + "}}}}"
	}
	return "spec: {volumeClaimTemplates: [" + strings.Join(entries, ",") + "]}"
}

func TestCheckClaimTemplates(t *testing.T) {
	for next, want := range map[string]string{
		claimsOf("data 3Gi"):             "",
		claimsOf("data 2Gi", "logs 1Gi"): "",
		claimsOf():                       "",
		claimsOf("data 1Gi"):             "shrinks from 2Gi to 1Gi",
		claimsOf("storage 2Gi"):          "data is replaced by storage",
	} {
		err := checkClaimTemplates(parse(t, "StatefulSet", claimsOf("data 2Gi")), parse(t, "StatefulSet", next))
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", next, err, want)
		}
	}
}
