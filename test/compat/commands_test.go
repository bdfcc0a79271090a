package compat

import (
	"go/ast"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// flagKind says how a command takes a flag.
type flagKind string

const (
	unknownFlag flagKind = "unknown"
	switchFlag  flagKind = "a switch"
	valueFlag   flagKind = "a flag with a value"
)

// helpLine matches a flag's line in a command's help: its shorthand, its name and the name of its value.
var helpLine = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S+)?  `)

func TestCommandsAndFlagsStay(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r *release) {
		released, current, hidden := r.binary(t), checkoutBinary(t), hiddenFlags(t, r.source(t))
		commands := commandsUnder(t, released, nil)
		if len(commands) < 2 {
			t.Fatalf("the release seems to have only the commands %q", commands)
		}
		for _, command := range commands {
			name := strings.Join(append([]string{"refit"}, command...), " ")
			help := helpOf(t, current, command)
			if !regexp.MustCompile(`Usage:\n  ` + name + `\s`).MatchString(help) {
				t.Errorf("`%s` is gone: %s", name, help)
				continue
			}
			promised, listed := flagsIn(helpOf(t, released, command)), flagsIn(help)
			if len(promised) == 0 {
				t.Fatalf("no flag was found in the release's help for `%s`, not even --help", name)
			}
			compareValues(t, name, helpOf(t, released, command), help)
			for _, flag := range hidden {
				if kind := probeFlag(t, released, command, flag); kind != unknownFlag {
					promised[flag] = kind
				}
			}
			for flag, was := range promised {
				is, isListed := listed[flag]
				if !isListed {
					is = probeFlag(t, current, command, flag)
				}
				if is != was {
					t.Errorf("`%s %s` was %s, and is %s", name, flag, was, is)
				}
			}
		}
	})
}

// commandsUnder returns a command and all that are below it, as completion offers them.
func commandsUnder(t *testing.T, binary string, command []string) [][]string {
	t.Helper()
	all := [][]string{command}
	offers := run(t, "", binary, slices.Concat([]string{cobra.ShellCompNoDescRequestCmd, "help"}, command, []string{""})...)
	for name := range strings.FieldsSeq(offers) {
		if !strings.HasPrefix(name, ":") { // That line is a directive to the shell.
			all = append(all, commandsUnder(t, binary, append(slices.Clone(command), name))...)
		}
	}
	return all
}

// helpOf returns what a binary prints when asked for help, be it an error. With --help no command runs.
func helpOf(t *testing.T, binary string, command []string, flags ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), binary, slices.Concat(command, []string{"--help"}, flags)...).CombinedOutput()
	if len(out) == 0 {
		t.Fatalf("%s %q printed nothing: %v", binary, command, err)
	}
	return string(out)
}

func flagsIn(help string) map[string]flagKind {
	flags := map[string]flagKind{}
	for _, match := range helpLine.FindAllStringSubmatch(help, -1) {
		shorthand, name, kind := match[1], match[2], switchFlag
		if match[3] != "" {
			kind = valueFlag
		}
		flags[name] = kind
		if shorthand != "" {
			flags[shorthand] = kind
		}
	}
	return flags
}

// valueLine matches a flag's name, the type of its value if the help names that, and its default unless that is zero.
var valueLine = regexp.MustCompile(`(?m)^  (?:-\w, |    )(--[\w-]+)(?: (strings|stringArray|stringToString|duration|int|float))?.*?(?: \(default (.*)\))?$`)

func compareValues(t *testing.T, command, releasedHelp, currentHelp string) {
	t.Helper()
	current := map[string][]string{}
	for _, match := range valueLine.FindAllStringSubmatch(currentHelp, -1) {
		current[match[1]] = match[2:]
	}
	for _, match := range valueLine.FindAllStringSubmatch(releasedHelp, -1) {
		if is, listed := current[match[1]]; listed && !slices.Equal(match[2:], is) {
			t.Errorf("the type and default of `%s %s` were %q, and are %q", command, match[1], match[2:], is)
		}
	}
}

// probeFlag finds out about a flag that the help does not list.
func probeFlag(t *testing.T, binary string, command []string, flag string) flagKind {
	t.Helper()
	switch answer := helpOf(t, binary, command, flag); {
	case strings.Contains(answer, "flag needs an argument"):
		return valueFlag
	case strings.Contains(answer, "Usage:"):
		return switchFlag
	default:
		return unknownFlag
	}
}

// hiddenFlags returns the flags that a source tree hides from the help of some command.
func hiddenFlags(t *testing.T, root string) (flags []string) {
	t.Helper()
	for _, file := range loadSource(t, root).files {
		for node := range ast.Preorder(file.syntax) {
			call, isCall := node.(*ast.CallExpr)
			if !isCall {
				continue
			}
			method, isMethod := call.Fun.(*ast.SelectorExpr)
			if isMethod && (method.Sel.Name == "MarkDeprecated" || method.Sel.Name == "MarkHidden") {
				flags = append(flags, "--"+file.stringValue(call.Args[0]))
			}
		}
	}
	return flags
}
