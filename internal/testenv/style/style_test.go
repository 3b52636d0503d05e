// Package style holds the test that keeps statements simple, where no linter has the rule.
package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

func TestEachStatementHasOneEffect(t *testing.T) {
	files := token.NewFileSet()
	err := filepath.WalkDir("../../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if problem := problemOf(node); problem != "" {
				t.Errorf("%s: %s", files.Position(node.Pos()), problem)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func problemOf(node ast.Node) string {
	var header ast.Stmt
	switch node := node.(type) {
	case *ast.AssignStmt:
		if len(node.Rhs) > 2 {
			return "three or more values are assigned at once"
		}
	case *ast.IfStmt:
		header = node.Init
	case *ast.SwitchStmt:
		header = node.Init
	}
	if assignment, ok := header.(*ast.AssignStmt); header == nil || ok && assignment.Tok == token.DEFINE {
		return ""
	}
	return "the header changes something: give that a line of its own"
}
