package doctest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const page = `# One
~~~sh
# no heading
mkdir sub && cd sub
WORD="two words"
~~~
<!-- test: file in/config.yaml -->
~~~yaml
text: '$HOME'
~~~
<!-- test: skip it fails -->
~~~sh
false
~~~
## Two
~~~text
false
~~~
1. An item

   ~~~sh
   say "$WORD" "$GIVEN"
   cat in/config.yaml
   ~~~
`

func TestBlocksShareAShell(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(page, "~~~", "```")), 0o600); err != nil {
		t.Fatal(err)
	}
	echo, err := exec.LookPath("echo")
	if err != nil {
		t.Fatal(err)
	}
	p := Open(t, path)
	p.Env = []string{"GIVEN=given"}
	p.Provide("say", echo)
	if got := p.Run("One"); got != "" {
		t.Errorf("the first section printed %q", got)
	}
	if got, want := p.RunRest(), "two words given\ntext: '$HOME'\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
