package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestTheManualListsEachFlagOfRun(t *testing.T) {
	page, err := os.ReadFile("../../docs/operator.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := 0
	newRunCommand().Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Deprecated != "" || strings.HasPrefix(flag.Name, "zap-") {
			return
		}
		rows++
		row := fmt.Sprintf("| `--%s` |", flag.Name)
		if preset := flag.DefValue; preset != "" && preset != "[]" {
			row += fmt.Sprintf(" `%s` |", preset)
		}
		if !strings.Contains(string(page), row) {
			t.Errorf("no row begins with %s", row)
		}
	})
	if listed := strings.Count(string(page), "\n| `--"); listed != rows {
		t.Errorf("the page has %d rows for %d flags", listed, rows)
	}
}
