package compat

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/test/internal/harness"
)

var (
	// reasonShape is that of a condition's type or reason.
	reasonShape = regexp.MustCompile(`^[A-Z][A-Za-z]+$`)
	apiConstant = regexp.MustCompile(`^` + module + `/api/\w+\.(Reason|Condition)`)
)

// A constant that is still declared, but that nothing uses, is a reason that no release can have any more.
func TestConditionTypesAndReasonsStayInUse(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r *release) {
		promised := conditionWords(loadSource(t, r.source(t)))
		if promised.Len() == 0 {
			t.Fatal("the release seems to have no reasons")
		}
		t.Logf("the release has %v", sets.List(promised))
		for _, file := range loadSource(t, harness.Root()).files {
			promised = promised.Difference(file.wordsInUse())
		}
		for _, word := range sets.List(promised) {
			t.Errorf("no code uses the condition type or reason %s any more", word)
		}
	})
}

// conditionWords returns the types and reasons that the API declares, and those of a vendor's kind and of the
// OperatorCondition. No constants declare the latter, so they are the words of the files that make conditions.
func conditionWords(s *source) sets.Set[string] {
	words := sets.New[string]()
	for _, file := range s.files {
		if file.makesConditions() {
			words = words.Union(file.wordsInUse())
		}
	}
	for _, pkg := range s.packages {
		for _, name := range pkg.Scope().Names() {
			declared, isConstant := pkg.Scope().Lookup(name).(*types.Const)
			if isConstant && apiConstant.MatchString(pkg.Path()+"."+name) {
				words.Insert(constant.StringVal(declared.Val()))
			}
		}
	}
	return words
}

func (f sourceFile) makesConditions() bool {
	for node := range ast.Preorder(f.syntax) {
		literal, isLiteral := node.(*ast.CompositeLit)
		if isLiteral && strings.HasSuffix(f.info.TypeOf(literal).String(), ".Condition") {
			return true
		}
	}
	return false
}

// wordsInUse returns the constant strings in the shape of a reason that a file passes on as values.
// To declare one, compare with it or have it as a key gives it to no condition.
func (f sourceFile) wordsInUse() sets.Set[string] {
	words := sets.New[string]()
	var visit func(ast.Node) bool
	visit = func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.GenDecl:
			return node.Tok != token.CONST
		case *ast.BinaryExpr:
			return node.Op != token.EQL && node.Op != token.NEQ
		case *ast.KeyValueExpr:
			ast.Inspect(node.Value, visit)
			return false
		case *ast.CaseClause:
			for _, statement := range node.Body {
				ast.Inspect(statement, visit)
			}
			return false
		case ast.Expr:
			if word := f.stringValue(node); reasonShape.MatchString(word) {
				words.Insert(word)
			}
		}
		return true
	}
	ast.Inspect(f.syntax, visit)
	return words
}
