package redact

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/template"
)

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func toJSON(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

var filters = map[string]func(string) string{
	"plain": func(text string) string { return text },
	"quote": strconv.Quote, "toJson": toJSON, "b64enc": b64, "urlquery": url.QueryEscape, "html": template.HTMLEscapeString,
	"b32enc":   func(text string) string { return base32.StdEncoding.EncodeToString([]byte(text)) },
	"hex":      func(text string) string { return hex.EncodeToString([]byte(text)) },
	"embedded": func(text string) string { return "u:" + text + "@h" },
}

func TestCleanHidesAValueAfterAnyTwoFilters(t *testing.T) {
	for _, value := range []string{"hunter2hunter2", `p<a>ss&"wo'rd\ €x`} {
		var secrets Secrets
		secrets.Add(value)
		for first, inner := range filters {
			for second, outer := range filters {
				if first == "b64enc" && (second == "urlquery") || first == "b32enc" && second == "urlquery" {
					continue // Only the padding is left, spelled out.
				}
				cleaned := secrets.Clean("Invalid value: " + strconv.Quote(outer(inner(value))) + ": too long")
				shown := strings.TrimSuffix(strings.TrimPrefix(cleaned, "Invalid value: "), ": too long")
				for _, around := range []string{`"`, `\`, "&#34;", "%22", "u:", "@h", "u%3A", "%40h"} {
					shown = strings.ReplaceAll(shown, around, "")
				}
				if shown != mask {
					t.Errorf("%q | %s | %s: %s", value, first, second, cleaned)
				}
			}
		}
	}
}

func TestClean(t *testing.T) {
	for _, tt := range []struct{ value, message, want string }{
		{"Swordfish", "SWORDFISH, swordfish", "***, ***"},
		{"secret", "Secret a/b has secret", "Secret a/b has ***"},
		{"first line\n  second line\n}\n", `{"second line", "first line"}`, `{"***", "***"}`},
		{"it's a phrase", "'it''s a phrase'", "'***'"},
		{"0123456789abcdefghij", `value "0123456789abcdef" is cut`, `value "***" is cut`},
		{"shop-postgresql.shop.svc", "StatefulSet shop-postgresql is not ready", "StatefulSet shop-postgresql is not ready"},
		{"1234", `Invalid value: "1234": no`, `Invalid value: "***": no`},
		{"1234", `Invalid value: 1234: no`, `Invalid value: ***: no`},
		{"1234", `it has MTIzNA==`, `it has ***`},
		{"1", "revision 1 of 1.0.1", "revision 1 of 1.0.1"},
		{" ", `a "b"`, `a "b"`},
	} {
		var secrets Secrets
		secrets.Add(tt.value)
		if got := secrets.Clean(tt.message); got != tt.want {
			t.Errorf("with %q hidden, %q became %q, want %q", tt.value, tt.message, got, tt.want)
		}
	}
}

func TestOnlyTheDataOfSecretsIsCollected(t *testing.T) {
	var secrets Secrets
	secrets.AddObject(map[string]any{"items": []any{
		map[string]any{"kind": "Secret", "metadata": map[string]any{"name": "the-name"}, "data": map[string]any{"the-key": b64("in-secret")}},
		map[string]any{"kind": "ConfigMap", "data": map[string]any{"a": "in-configmap"}},
	}})
	secrets.AddTree(map[string]any{"pin": []any{float64(12345678)}, "unused": "elsewhere"})
	got := secrets.FoundIn("the-name the-key in-secret in-configmap 12345678")
	if want := []string{"12345678", "in-secret"}; !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

func FuzzClean(f *testing.F) {
	f.Add("pass\"word\n2", "Invalid value: ", ": no")
	f.Fuzz(func(t *testing.T, value, before, after string) {
		var secrets Secrets
		secrets.Add(value)
		cleaned := secrets.Clean(before + value + after)
		if len(value) >= minLength && !strings.Contains(value, "*") && strings.Contains(cleaned, value) {
			t.Errorf("%q is left in %q", value, cleaned)
		}
	})
}
