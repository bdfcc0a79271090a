package handover

import "testing"

func TestShareHostPort(t *testing.T) {
	pod := func(network, port string) string {
		return "spec: {template: {spec: {hostNetwork: " + network + ", containers: [{ports: [{" + port + "}]}]}}}"
	}
	for other, want := range map[string]bool{
		pod("false", "containerPort: 1, hostPort: 53"):   true,
		pod("true", "containerPort: 53"):                 true,
		pod("true", "containerPort: 53, protocol: UDP"):  false,
		pod("false", "containerPort: 53"):                false,
		pod("false", "containerPort: 53, hostPort: 153"): false,
	} {
		if got := ShareHostPort(parse(t, "DaemonSet", pod("false", "containerPort: 2, hostPort: 53")), parse(t, "DaemonSet", other)); got != want {
			t.Errorf("%s: got %t", other, got)
		}
	}
}
