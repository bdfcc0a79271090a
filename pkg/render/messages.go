package render

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
)

// minPrivateLength is the shortest text that is hidden in a message. Shorter
// ones match its other words by chance.
const minPrivateLength = 5

const inexpressible = "YAML that JSON cannot express, such as a map as a key, a wrong tag or .inf"

var (
	// The YAML scanner's own messages are fixed sentences. The others quote content.
	yamlSyntaxError = regexp.MustCompile(`^(?:[a-zA-Z ]+: )*?yaml: (?:line (\d+): )?((?:did not find|could not find|found|mapping|block sequence|exceeded max|document contains)[^\n]*)$`)
	yamlBadEncoding = regexp.MustCompile(`yaml: (control characters|(invalid|incomplete) .*(UTF|Unicode))`)
	yamlBadAnchor   = regexp.MustCompile(`yaml: unknown anchor '(.*)' referenced`)

	// Helm quotes the whole argument of tpl, and may cut the quotation short.
	tplSyntaxError = regexp.MustCompile(`(?s)cannot parse template ".*`)
	tplArgument    = regexp.MustCompile(`error during tpl function execution for "(?:\\.|[^"\\\n])*(?:":)?`)
)

// yamlProblem describes an error in YAML text without quoting the text.
func yamlProblem(err error, text string) string {
	message := err.Error()
	if match := yamlSyntaxError.FindStringSubmatch(message); match != nil {
		return fmt.Sprintf("line %s: %s", cmp.Or(match[1], "1"), match[2])
	}
	if match := yamlBadAnchor.FindStringSubmatch(message); match != nil {
		return fmt.Sprintf("line %d: an alias names an unknown anchor; quote a value that starts with *",
			lineAt(text, strings.Index(text, "*"+match[1])))
	}
	if yamlBadEncoding.MatchString(message) {
		unreadable := func(r rune) bool {
			return r == '\uFFFD' || r < ' ' && !strings.ContainsRune("\t\r\n", r) || r >= 0x7f && r < 0xa0
		}
		return fmt.Sprintf("line %d: a control character, or text that is not UTF-8", lineAt(text, strings.IndexFunc(text, unreadable)))
	}
	return inexpressible
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:max(offset, 0)], "\n") }

// templateMessage returns the engine's error as one line, without the strings
// in private. Any of them may be a secret, unless the chart contains it too.
func templateMessage(err error, chart *helmchart.Chart, private any) string {
	message := tplSyntaxError.ReplaceAllString(err.Error(), "the text passed to tpl is not a valid template")
	message = tplArgument.ReplaceAllString(message, "")

	var quoted []string
	eachString(private, func(value string) {
		for _, form := range spellings(value) {
			if len(form) >= minPrivateLength && strings.Contains(message, form) {
				quoted = append(quoted, form)
			}
		}
	})
	slices.SortFunc(quoted, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	for _, form := range slices.Compact(quoted) {
		if !chartContains(chart, form) {
			message = strings.ReplaceAll(message, form, "[hidden]")
		}
	}
	return shorten(strings.Join(strings.Fields(message), " "))
}

// spellings returns the forms in which a template is likely to print a value.
func spellings(value string) []string {
	if len(value) < minPrivateLength {
		return nil
	}
	escaped := strconv.Quote(value)
	forms := []string{value, escaped[1 : len(escaped)-1], base64.StdEncoding.EncodeToString([]byte(value))}
	if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
		forms = append(forms, string(decoded))
	}
	for line := range strings.Lines(value) {
		forms = append(forms, strings.TrimSpace(line))
	}
	return forms
}

func eachString(value any, visit func(string)) {
	switch value := value.(type) {
	case string:
		visit(value)
	case []any:
		for _, item := range value {
			eachString(item, visit)
		}
	case map[string]any:
		for _, item := range value {
			eachString(item, visit)
		}
	}
}

func chartContains(root *helmchart.Chart, text string) bool {
	for chart := range allCharts(root) {
		for _, f := range chart.Raw {
			if strings.Contains(f.Name, text) || bytes.Contains(f.Data, []byte(text)) {
				return true
			}
		}
	}
	return false
}

// shorten keeps both ends of a long message: the location and the cause.
func shorten(message string) string {
	if len(message) > maxMessageBytes {
		message = message[:maxMessageBytes/2] + " … " + message[len(message)-maxMessageBytes/2:]
	}
	return strings.ToValidUTF8(message, "")
}
