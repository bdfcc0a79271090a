package expansion

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/sets"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// The limits on values, and on other YAML that a person writes. Parsed, an item takes several hundred bytes.
const (
	MaxBytes = 4 << 20
	MaxItems = 200_000
)

var (
	// itemMarks are all that can begin an item of a map or list, in YAML or JSON. Some may be mere text.
	itemMarks = []string{"\n", "\r", "\u0085", "\u2028", "\u2029", ",", "[", "{", "- ", "-\t", "? ", "?\t"}
	anchors   = regexp.MustCompile(`&[\w-]+`)
	aliases   = regexp.MustCompile(`\*[\w-]+`)
	// A tag directive is much like an anchor: each tag, which begins with "!", may stand for its text.
	tagDirectives = regexp.MustCompile(`%TAG[ \t]+![^\r\n]*`)
)

// Budget is what some YAML texts may take together, with each alias counted as what it stands for.
type Budget struct {
	MaxBytes, MaxItems int
	spent              size
}

type size struct{ bytes, items int }

// NewBudget returns one with the limits on values.
func NewBudget() *Budget { return &Budget{MaxBytes: MaxBytes, MaxItems: MaxItems} }

// IsLarge reports whether a tenth of the items is spent.
func (b *Budget) IsLarge() bool { return b.spent.items > b.MaxItems/10 }

// Items returns how many items a text has at most, aliases aside.
func Items(text []byte) (count int) {
	for _, mark := range itemMarks {
		count += bytes.Count(text, []byte(mark))
	}
	return count - bytes.Count(text, []byte("\r\n"))
}

// ChargeDocuments is Charge for a text that is split into documents before it is parsed, as Helm splits values.
func (b *Budget) ChargeDocuments(text []byte) error {
	if len(text) > b.MaxBytes {
		return b.Charge(text)
	}
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(append(asUTF8(text), '\n'))))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil { // Not every parser splits the text first.
			return b.Charge(text)
		}
		if err := b.Charge(bytes.TrimSuffix(document, []byte("\n"))); err != nil {
			return err
		}
	}
}

// Charge returns ErrLimit if a document takes more than is left. It returns the
// parser's error, which may quote the text, if that has aliases and cannot be measured.
func (b *Budget) Charge(text []byte) error {
	if err := b.spend(size{bytes: len(text)}); err != nil {
		return err
	}
	text = asUTF8(text)
	if err := b.spend(size{items: 1 + Items(text)}); err != nil {
		return err
	}
	return b.ChargeAliases(text)
}

// ChargeAliases is Charge for what the aliases and tags of a document in UTF-8 add to it.
func (b *Budget) ChargeAliases(text []byte) error {
	directives := bytes.Join(tagDirectives.FindAll(text, -1), nil)
	if err := b.spend(size{bytes: len(directives) * bytes.Count(text, []byte("!"))}); err != nil {
		return err
	}
	if !hasAliases(text) {
		return nil
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return err
	}
	_, err := b.measure(&document, map[*yaml.Node]size{})
	return err
}

// measure returns the size of a node with its aliases expanded, and charges for those.
func (b *Budget) measure(node *yaml.Node, anchored map[*yaml.Node]size) (size, error) {
	if node.Kind == yaml.AliasNode {
		expanded, complete := anchored[node.Alias]
		if !complete {
			return size{}, fmt.Errorf("%w: the alias in line %d is inside its own anchor", ErrLimit, node.Line)
		}
		return expanded, b.spend(expanded)
	}
	total := size{len(node.Value), 1}
	for _, child := range node.Content {
		part, err := b.measure(child, anchored)
		if err != nil {
			return size{}, err
		}
		total = size{total.bytes + part.bytes, total.items + part.items}
	}
	if node.Anchor != "" {
		anchored[node] = total
	}
	return total, nil
}

func (b *Budget) spend(more size) error {
	b.spent = size{b.spent.bytes + more.bytes, b.spent.items + more.items}
	switch {
	case b.spent.bytes > b.MaxBytes:
		return fmt.Errorf("%w: the YAML is larger than %d MiB, with its aliases expanded; make it smaller", ErrLimit, b.MaxBytes>>20)
	case b.spent.items > b.MaxItems:
		return fmt.Errorf("%w: the YAML has more than %d lines and items, with its aliases expanded; make it smaller", ErrLimit, b.MaxItems)
	default:
		return nil
	}
}

// hasAliases spares nearly all texts a second parse.
func hasAliases(text []byte) bool {
	names := sets.New[string]()
	for _, anchor := range anchors.FindAll(text, -1) {
		names.Insert(string(anchor[1:]))
	}
	return len(names) > 0 && slices.ContainsFunc(aliases.FindAll(text, -1), func(alias []byte) bool { return names.Has(string(alias[1:])) })
}

// asUTF8 returns a copy of text as a YAML parser reads it.
func asUTF8(text []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), text) // It replaces what it cannot decode.
	return decoded
}
