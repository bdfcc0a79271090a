// Package doctest runs the commands of a page of the manual.
//
// A block fenced as sh is run by bash, which stops at the first command that
// fails. Variables and the working directory pass from block to block. A comment
// on the line before a fence changes what is done with it:
//
//	<!-- test: skip REASON -->   the block is not run
//	<!-- test: file PATH -->     the block, in any language, is written to PATH
//
// The test fails if it ends without having come to one of the blocks.
package doctest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// Page is a Markdown file whose commands a test runs.
type Page struct {
	// Dir is where the first block runs. It is an empty temporary directory unless the test sets another.
	Dir string
	// Env is added to the process's environment, as KEY=value.
	Env []string

	t      *testing.T
	path   string
	state  string
	blocks []*block
}

type block struct {
	line             int
	heading, content string
	// file is where the content goes, if it is not commands.
	file string
	done bool
}

// Open reads a page.
func Open(t *testing.T, path string) *Page {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	p := &Page{Dir: t.TempDir(), t: t, path: path, state: t.TempDir(), blocks: parse(string(text))}
	t.Cleanup(func() {
		for _, b := range p.blocks {
			if !b.done && !t.Failed() && !t.Skipped() {
				t.Errorf("%s:%d: the block under %q was not run", path, b.line, b.heading)
			}
		}
	})
	return p
}

// Provide puts a binary on the commands' PATH under a name.
func (p *Page) Provide(name, binary string) {
	p.t.Helper()
	if err := os.Symlink(binary, filepath.Join(p.state, name)); err != nil {
		p.t.Fatal(err)
	}
}

// Run runs the blocks between a heading, given without its hashes, and the next one. It returns their output.
func (p *Page) Run(heading string) string {
	p.t.Helper()
	return p.run(func(b *block) bool { return b.heading == heading }, fmt.Sprintf("under %q", heading))
}

// RunRest runs the blocks that have not been run, and returns their output.
func (p *Page) RunRest() string {
	p.t.Helper()
	return p.run(func(b *block) bool { return !b.done }, "left")
}

func (p *Page) run(pick func(*block) bool, where string) string {
	p.t.Helper()
	var output []string
	for _, b := range p.blocks {
		if pick(b) {
			output, b.done = append(output, p.execute(b)), true
		}
	}
	if output == nil {
		p.t.Fatalf("%s has no block %s", p.path, where)
	}
	return strings.Join(output, "")
}

const frame = `set -aeo pipefail
if [ -f "$DOCTEST_STATE/.state" ]; then . "$DOCTEST_STATE/.state"; fi
%s
{ export -p; printf 'cd %%q\n' "$PWD"; } >"$DOCTEST_STATE/.state"
`

func (p *Page) execute(b *block) string {
	p.t.Helper()
	commands := b.content
	if b.file != "" {
		commands = `mkdir -p "$(dirname "$1")"; printf %s "$2" >"$1"`
	}
	cmd := exec.CommandContext(p.t.Context(), "bash", "-c", fmt.Sprintf(frame, commands), "bash", b.file, b.content)
	cmd.Dir, cmd.WaitDelay = p.Dir, time.Second
	cmd.Env = append(os.Environ(), "PATH="+p.state+string(os.PathListSeparator)+os.Getenv("PATH"), "DOCTEST_STATE="+p.state)
	cmd.Env = append(cmd.Env, p.Env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s:%d: %v\n%s\n%s", p.path, b.line, err, b.content, output)
	}
	return string(output)
}

var (
	headingLine   = regexp.MustCompile(`^#+ (.+)$`)
	fenceLine     = regexp.MustCompile("^( *)(```+)(\\S*)")
	directiveLine = regexp.MustCompile(`^ *<!-- test: (skip|file) (.+) -->$`)
)

func parse(text string) (blocks []*block) {
	lines := strings.Split(text, "\n")
	var heading, verb, argument string
	for i := 0; i < len(lines); i++ {
		if match := headingLine.FindStringSubmatch(lines[i]); match != nil {
			heading = match[1]
		} else if match := directiveLine.FindStringSubmatch(lines[i]); match != nil {
			verb, argument = match[1], match[2]
		} else if match := fenceLine.FindStringSubmatch(lines[i]); match != nil {
			b := &block{line: i + 1, heading: heading}
			for i++; i < len(lines) && strings.TrimSpace(lines[i]) != match[2]; i++ {
				b.content += strings.TrimPrefix(lines[i], match[1]) + "\n"
			}
			if verb == "file" {
				b.file = argument
			}
			if verb == "file" || (verb == "" && match[3] == "sh") {
				blocks = append(blocks, b)
			}
			verb = ""
		}
	}
	return blocks
}
