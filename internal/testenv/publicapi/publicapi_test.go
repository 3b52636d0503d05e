// Package publicapi holds the test that keeps programs compiling that were
// written against the released public packages.
package publicapi

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	module       = "github.com/finis/finis/"
	releasedFile = "released.txt"
)

var (
	public  = []string{"client", "end", "llm", "money", "sim"}
	release = flag.String("release", "", "rewrite "+releasedFile+" from the source of a release in this `folder`")
)

func TestTheReleasedAPIIsStillThere(t *testing.T) {
	if *release != "" {
		text := strings.Join(features(t, *release), "\n") + "\n"
		if err := os.WriteFile(releasedFile, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	released, err := os.ReadFile(releasedFile)
	if err != nil {
		t.Fatal(err)
	}
	today := features(t, ".")
	for line := range strings.Lines(string(released)) {
		if line = strings.TrimSpace(line); !slices.Contains(today, line) {
			t.Errorf("gone or changed: %s", line)
		}
	}
}

// features lists all that a program can rely on, one thing to a line, so that an addition changes no line.
func features(t *testing.T, dir string) []string {
	cmd := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}")
	for _, name := range public {
		cmd.Args = append(cmd.Args, module+name)
	}
	cmd.Dir = dir
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	exportFiles := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exportFiles[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exportFiles[path])
	})
	var all []string
	for _, name := range public {
		pkg, err := compiled.Import(module + name)
		if err != nil {
			t.Fatal(err)
		}
		for _, member := range pkg.Scope().Names() {
			if token.IsExported(member) {
				all = append(all, describe(name+"."+member, pkg.Scope().Lookup(member))...)
			}
		}
	}
	return all
}

func describe(name string, object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", name, spell(object.Type()), object.Val().ExactString())}
	case *types.TypeName:
		return describeType(name, object.Type())
	default:
		return []string{name + " " + spell(object.Type())}
	}
}

func describeType(name string, t types.Type) (lines []string) {
	if types.Comparable(t) {
		lines = append(lines, "comparable "+name)
	}
	if s, ok := t.Underlying().(*types.Struct); ok {
		lines = append(lines, "type "+name+" struct")
		for field := range s.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("field %s.%s %s", name, field.Name(), spell(field.Type())))
			}
		}
	} else { // an interface is one line, since a further method breaks those who implement it
		lines = append(lines, "type "+name+" "+spell(t.Underlying()))
	}
	for _, receiver := range []types.Type{t, types.NewPointer(t)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			if m := method.Obj(); m.Exported() {
				lines = append(lines, fmt.Sprintf("method (%s).%s %s", spell(receiver), m.Name(), spell(m.Type())))
			}
		}
	}
	return lines
}

func spell(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }
