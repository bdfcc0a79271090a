package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/test/internal/harness"
)

// jsonOutput requires the checkout's commands to print every field that the release's print about the same things.
func jsonOutput(s *scene) {
	s.Deploy(web, "chart: {name: hello}, version: 1.0.0")
	hello := harness.Root("manifests", "charts", "hello")
	commands := [][]string{
		{"version"},
		{"status", "-n", s.Namespace},
		{"status", "-n", s.Namespace, web},
		{"plan", "-n", s.Namespace, web, "--version", "1.0.1"},
		{"check", hello + "/1.0.0", hello + "/1.0.1"},
	}
	var promised []sets.Set[string]
	for _, command := range commands {
		promised = append(promised, s.printed(s.upgrade.released, command))
	}
	s.takeOver()
	s.ReconciledBy(web, nextVersion)
	for i, command := range commands {
		for _, field := range sets.List(promised[i].Difference(s.printed(s.upgrade.checkout, command))) {
			s.T.Errorf("%q no longer prints %s", command, field)
		}
	}
}

// printed returns the fields of a command's JSON output, and its exit code as if that were one.
func (s *scene) printed(binary string, command []string) sets.Set[string] {
	s.T.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(s.T.Context(), binary, append(command, "-o", "json")...)
	cmd.Env, cmd.Stderr = []string{"KUBECONFIG=" + s.Kubeconfig}, &stderr
	out, exit := cmd.Output()
	var report map[string]any
	if err := json.Unmarshal(out, &report); err != nil {
		s.T.Fatalf("%s ended with %v, and printed no JSON: %v\n%s", cmd, exit, err, &stderr)
	}
	return sets.New(printedFields("", report)...).Insert(
		fmt.Sprint("the format ", report["format"]), fmt.Sprint("with the exit code ", cmd.ProcessState.ExitCode()))
}

func printedFields(path string, value any) (fields []string) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			fields = append(fields, printedFields(path+"."+key, member)...)
		}
	case []any:
		for _, item := range value {
			fields = append(fields, printedFields(path+"[]", item)...)
		}
	}
	return append(fields, fmt.Sprintf("%s (%T)", path, value))
}
