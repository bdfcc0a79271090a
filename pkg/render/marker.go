package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

// marker rewrites one template. It only inserts text, within lines, and the
// template's output stays the same:
//
//	randAlpha 8        refit3_randAlpha 8
//	include "a" .      include (refitEnter 4 "a") . | refitLeave
//	{{template "a"}}   {{refitEnter 5 ""}}{{template "a"}}{{refitLeave ""}}
//	{{range $k, $v …}} {{range $k, $v …}}{{- refitItem 6 $k .}}
type marker struct {
	index   *siteIndex
	source  string
	inserts []insert
	// names holds the offsets of the lines that start with "name:".
	names []int

	// These describe the file or define that is being walked.
	scope    string
	start    int
	isDefine bool
	seen     map[string]int
	sitesOf  map[string][]*site // by the variable that they are assigned to
}

type insert struct {
	at   int
	text string
}

// surroundings is what encloses a node.
type surroundings struct {
	loops       []int
	conditional bool
	action      *parse.PipeNode
}

// markTemplate leaves a template that does not parse for Helm to report.
func markTemplate(index *siteIndex, name, source string) (marked string, changed bool) {
	trees := map[string]*parse.Tree{}
	parser := parse.New(name)
	parser.Mode = parse.SkipFuncCheck
	if _, err := parser.Parse(source, "", "", trees); err != nil {
		return source, false
	}
	m := marker{index: index, source: source, names: nameLines(source)}
	for _, scope := range slices.Sorted(maps.Keys(trees)) {
		m.scope, m.start, m.isDefine = scope, int(trees[scope].Root.Pos), scope != name
		m.seen, m.sitesOf = map[string]int{}, map[string][]*site{}
		m.walkList(trees[scope].Root, surroundings{})
	}
	return m.apply(), len(m.inserts) > 0
}

func (m *marker) insert(at int, format string, args ...any) {
	m.inserts = append(m.inserts, insert{at, fmt.Sprintf(format, args...)})
}

func (m *marker) apply() string {
	slices.SortStableFunc(m.inserts, func(a, b insert) int { return cmp.Compare(a.at, b.at) })
	var out strings.Builder
	done := 0
	for _, in := range m.inserts {
		out.WriteString(m.source[done:in.at])
		out.WriteString(in.text)
		done = in.at
	}
	out.WriteString(m.source[done:])
	return out.String()
}

func (m *marker) walkList(list *parse.ListNode, around surroundings) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			m.walkAction(node.Pipe, around)
		case *parse.IfNode:
			m.walkBranch(&node.BranchNode, around)
		case *parse.WithNode:
			m.walkBranch(&node.BranchNode, around)
		case *parse.RangeNode:
			m.walkRange(node, around)
		case *parse.TemplateNode:
			m.walkAction(node.Pipe, around)
			m.markTemplateAction(node, around)
		}
	}
}

func (m *marker) walkBranch(branch *parse.BranchNode, around surroundings) {
	m.walkAction(branch.Pipe, around)
	around.conditional = true
	m.walkList(branch.List, around)
	m.walkList(branch.ElseList, around)
}

func (m *marker) walkRange(loop *parse.RangeNode, around surroundings) {
	m.walkAction(loop.Pipe, around)
	m.walkList(loop.ElseList, around)

	number, sitesBefore := m.index.loops, len(m.index.sites)
	m.index.loops++
	around.loops = append(slices.Clip(around.loops), number)
	m.walkList(loop.List, around)
	if len(m.index.sites) > sitesBefore {
		key := "0"
		if len(loop.Pipe.Decl) == 2 {
			key = loop.Pipe.Decl[0].String()
		}
		m.insert(int(loop.List.Pos), "{{- %s %d %s .}}", itemFunc, number, key)
	}
}

func (m *marker) walkAction(pipe *parse.PipeNode, around surroundings) {
	if pipe == nil {
		return
	}
	sitesBefore := len(m.index.sites)
	around.action = pipe
	m.walkOperand(pipe, around)
	for _, variable := range pipe.Decl {
		m.sitesOf[variable.Ident[0]] = append(m.sitesOf[variable.Ident[0]], m.index.sites[sitesBefore:]...)
	}
}

func (m *marker) walkOperand(node parse.Node, around surroundings) {
	switch node := node.(type) {
	case *parse.PipeNode:
		sitesBefore := len(m.index.sites)
		for _, command := range node.Cmds {
			for _, argument := range command.Args {
				m.walkOperand(argument, around)
			}
			m.markCall(command, around)
			if m.isDefine && around.conditional && storesForOthers(command) {
				m.share(command, m.index.sites[sitesBefore:])
			}
		}
	case *parse.ChainNode:
		m.walkOperand(node.Node, around)
	case *parse.IdentifierNode:
		if _, generates := generators[node.Ident]; generates {
			s := m.newSite(int(node.Pos), node.Ident, around)
			s.generator = node.Ident
			m.insert(int(node.Pos), "%s", siteFunc(m.index.add(s), ""))
		}
	}
}

// markCall marks a command that calls include or tpl.
func (m *marker) markCall(command *parse.CommandNode, around surroundings) {
	function, isCall := command.Args[0].(*parse.IdentifierNode)
	if !isCall || len(command.Args) < 2 || function.Ident != "include" && function.Ident != "tpl" {
		return
	}
	callee := function.Ident
	if name, isLiteral := command.Args[1].(*parse.StringNode); isLiteral && callee == "include" {
		callee = name.Text
	}
	number := m.index.add(m.newSite(int(function.Pos), callee, around))
	afterName := int(function.Pos) + len(function.Ident)
	operand := len(m.source) - len(strings.TrimLeft(m.source[afterName:], spaces))
	m.insert(operand, "(%s %d ", enterFunc, number)
	m.insert(codeEnd(m.source, operand, spaces+"|"), ")")
	m.insert(codeEnd(m.source, operand, "|"), " | %s ", leaveFunc)
}

func (m *marker) markTemplateAction(node *parse.TemplateNode, around surroundings) {
	before, isCall := strings.CutSuffix(strings.TrimRight(m.source[:node.Pos], spaces), "template")
	if !isCall {
		return // a block
	}
	around.action = node.Pipe
	number := m.index.add(m.newSite(int(node.Pos), node.Name, around))
	m.insert(len(before), `%s %d ""}}{{`, enterFunc, number)
	m.insert(codeEnd(m.source, int(node.Pos), ""), `}}{{%s ""`, leaveFunc)
}

// storesForOthers recognises `set .Values "key" …`, by which a helper keeps a
// value for its later callers.
func storesForOthers(command *parse.CommandNode) bool {
	if len(command.Args) < 3 || command.Args[2].Type() != parse.NodeString {
		return false
	}
	if function, isCall := command.Args[0].(*parse.IdentifierNode); !isCall || function.Ident != "set" {
		return false
	}
	variable, isVariable := command.Args[1].(*parse.VariableNode)
	return !isVariable || len(variable.Ident) > 1 || variable.Ident[0] == "$"
}

// share flags the sites whose results a set command stores.
func (m *marker) share(set *parse.CommandNode, direct []*site) {
	stored := slices.Clone(direct)
	for _, argument := range set.Args[3:] {
		eachLeaf(argument, func(leaf parse.Node) {
			if variable, isVariable := leaf.(*parse.VariableNode); isVariable {
				stored = append(stored, m.sitesOf[variable.Ident[0]]...)
			}
		})
	}
	for _, s := range stored {
		s.shared = true
	}
}

func (m *marker) newSite(at int, callee string, around surroundings) *site {
	label, object, code := keyBefore(m.source, at), m.objectBefore(at), ""
	var words []string
	if action := around.action; action != nil {
		code = action.String()
		if len(action.Decl) > 0 {
			label = action.Decl[0].Ident[0]
		}
		eachLeaf(action, func(leaf parse.Node) {
			if kind := leaf.Type(); kind == parse.NodeString || kind == parse.NodeField {
				words = append(words, trait(wordTrait, leaf.String()))
			}
		})
	}
	slot := hash(m.scope, object, label, callee, strconv.Itoa(len(around.loops)))
	m.seen[slot+code]++
	traits := words[:min(len(words), maxWordTraits)]
	if object != "" {
		traits = append(traits, trait(objectTrait, object))
	}
	if label != "" {
		traits = append(traits, trait(labelTrait, strings.TrimPrefix(label, "$")))
	}
	return &site{id: hash(slot, code, strconv.Itoa(m.seen[slot+code])), slot: slot, traits: traits, loops: around.loops}
}

// objectBefore returns the last "name:" line above an offset. It tells equal
// keys apart in a file with several objects or environment variables.
func (m *marker) objectBefore(at int) string {
	i, _ := slices.BinarySearch(m.names, at)
	if i == 0 || m.names[i-1] < m.start {
		return ""
	}
	line, _, _ := strings.Cut(m.source[m.names[i-1]:], "\n")
	return strings.Join(strings.Fields(line), "")
}

func eachLeaf(node parse.Node, visit func(parse.Node)) {
	switch node := node.(type) {
	case *parse.PipeNode:
		for _, command := range node.Cmds {
			for _, argument := range command.Args {
				eachLeaf(argument, visit)
			}
		}
	case *parse.ChainNode:
		eachLeaf(node.Node, visit)
	default:
		visit(node)
	}
}
