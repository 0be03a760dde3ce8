package parse

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

var update = flag.Bool("update", false, "rewrite the expected output in scripts")

// A script has a statement on each line, followed by indented lines with its tree or its error.
// Lines that begin with # are comments.
func TestScripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no scripts")
	}
	for _, path := range paths {
		var got []string
		want := readLines(t, path)
		for _, line := range want {
			if !strings.HasPrefix(line, "\t") {
				got = append(got, line)
			}
			if isStatement(line) {
				got = append(got, describe(line)...)
			}
		}
		if *update {
			if err := os.WriteFile(path, []byte(strings.Join(got, "\n")+"\n"), 0o644); err != nil {
				t.Fatal(err)
			}
			continue
		}
		got, want = append(got, "the end"), append(want, "the end")
		for i := range min(len(got), len(want)) {
			if got[i] != want[i] {
				t.Errorf("%s:%d:\n got: %s\nwant: %s", path, i+1, got[i], want[i])
				break
			}
		}
	}
}

func readLines(tb testing.TB, path string) []string {
	text, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
}

func isStatement(line string) bool { return line != "" && line[0] != '#' && line[0] != '\t' }

func describe(sql string) (lines []string) {
	statements, err := Statements(sql)
	if err != nil {
		e := sqlerr.From(err)
		return []string{strings.TrimSuffix(fmt.Sprintf("\t%s at %d: %s; %s", e.Code, e.Offset, e.Message, e.Hint), "; ")}
	}
	for _, statement := range statements {
		lines = append(lines, "\t"+dump(reflect.ValueOf(statement), true))
	}
	return lines
}

// dump prints a tree without its positions and zero fields; if brief, expressions and queries are SQL.
func dump(v reflect.Value, brief bool) string {
	switch node := v.Interface().(type) {
	case ast.Ident:
		return node.Name
	case ast.Name:
		return node.SQL()
	case *ast.TypeName:
		return node.String()
	case ast.Span:
		return fmt.Sprint("$", node.Params)
	case *ast.Query:
		if brief {
			return "<" + ast.FormatQuery(node) + ">"
		}
	case ast.Expr:
		if brief {
			return "<" + ast.Format(node) + ">"
		}
	}
	var parts []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return dump(v.Elem(), brief)
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, dump(v.Index(i), brief))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case reflect.Struct:
		for field, value := range v.Fields() {
			span, isSpan := value.Interface().(ast.Span)
			if !value.IsZero() && field.Type != reflect.TypeFor[ast.Pos]() && (!isSpan || span.Params > 0) {
				parts = append(parts, strings.TrimSuffix(field.Name+"="+dump(value, brief), "=true"))
			}
		}
		return v.Type().Name() + "(" + strings.Join(parts, " ") + ")"
	}
	return fmt.Sprint(v.Interface())
}
