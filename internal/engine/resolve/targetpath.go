package resolve

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"helm.sh/helm/v4/pkg/strvals"
)

const maxListItems = 1000

var (
	// targetPath bounds an index, as the list is filled up to it.
	targetPath = regexp.MustCompile(`^([^\\,=\[\]]|\\.|\[\d{1,3}\])+$`)
	// oneValue is one text or one list. After any other comma, --set would go on to other keys.
	oneValue = regexp.MustCompile(`^(?s:\{([^\\}]|\\.)*\}|([^\\,{]|\\.)([^\\,]|\\.)*|)$`)
)

// setAt sets one value. Its errors never quote that.
func setAt(values map[string]any, path, text string, typed bool) (err error) {
	if !targetPath.MatchString(path) {
		return fmt.Errorf("the targetPath %q is not valid: write one such as auth.password or hosts[0].name, with an index below 1000", path)
	}
	var value any = text
	if typed {
		value, err = parseTyped(text)
	}
	if err != nil {
		return err
	}
	if strvals.ParseIntoFile(path+"=-", values, func([]rune) (any, error) { return value, nil }) != nil {
		return fmt.Errorf("the targetPath %q leads through a value of another type: correct the path, or that value", path)
	}
	return nil
}

// parseTyped reads a value as Flux does.
func parseTyped(text string) (any, error) {
	parse := strvals.Parse
	for _, quote := range []string{`'`, `"`} {
		if strings.HasPrefix(text, quote) && strings.HasSuffix(text, quote) {
			text, parse = strings.Trim(text, `'"`), strvals.ParseString
		}
	}
	invalid := errors.New("it is not one value as `helm --set` reads it: put a backslash before each comma, or remove typed to take it as text")
	if strings.Count(text, ",") > maxListItems || !oneValue.MatchString(text) {
		return nil, invalid
	}
	parsed, err := parse("value=" + text)
	if err != nil {
		return nil, invalid
	}
	return parsed["value"], nil
}

// formsOf returns a value as it is written, and as a chart can come to print it.
func formsOf(text string, typed bool) []string {
	forms := []string{text}
	if !typed {
		return forms
	}
	parsed, _ := parseTyped(text) // One that is invalid reaches no chart.
	items, isList := parsed.([]any)
	if !isList {
		items = []any{parsed}
	}
	for _, item := range items {
		if form, isText := item.(string); isText {
			forms = append(forms, form)
		}
	}
	return forms
}
