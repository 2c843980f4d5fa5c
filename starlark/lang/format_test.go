package lang

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.starlark.net/syntax"
)

func TestFormat(t *testing.T) {
	for _, c := range []struct{ name, source, expected string }{
		{"empty", "", ""},
		{"spacing", "x=f(a,b=1)  # note\n\n\n\ny = [1,\n 2]", "x = f(a, b = 1)  # note\n\ny = [\n    1,\n    2,\n]\n"},
		{"while and tabs", "while(x) :\n\tif y: break\n\telse:\n\t\twhile z: pass\n", "while (x):\n    if y:\n        break\n    else:\n        while z:\n            pass\n"},
		{"literals", `x=[b'\xff',rb'\d','a"b','it\'s',"\u00e9",.5,1e-3,0x1E+1]`, `x = [b"\xff", rb"\d", 'a"b', "it\'s", "\u00e9", .5, 1e-3, 0x1E + 1]` + "\n"},
		{"multiline string", "f('''\n\twhile  # x  \n''' %y,z)\n", "f(\"\"\"\n\twhile  # x  \n\"\"\" % y, z)\n"},
		{"names that buildtools reserves", "cast=type(isinstance)\n", "cast = type(isinstance)\n"},
		{"order", "load('b.star','z','a')\nload('a.star','c')\nf(srcs=['b','a'],name='x')\n", "load(\"b.star\", \"z\", \"a\")\nload(\"a.star\", \"c\")\nf(srcs = [\"b\", \"a\"], name = \"x\")\n"},
		{"line endings", "x = '''a\r\nb'''\ry = 1\r\n", "x = \"\"\"a\nb\"\"\"\ny = 1\n"},
		{"shebang", "#!/usr/bin/env ruflo\nx=1\n", "#!/usr/bin/env ruflo\nx = 1\n"},
	} {
		if formatted, err := Format("a.star", c.source); err != nil || formatted != c.expected {
			t.Errorf("%s: got %q, %v; expected %q", c.name, formatted, err, c.expected)
		}
	}
}

func TestFormatErrors(t *testing.T) {
	for source, expected := range map[string]string{
		"x = (1\ny = 2\n": "a.star:2:",
		"x = '\xe9'\n":    "a.star:1:6: this is not UTF-8 text",
		"x = 1" + strings.Repeat("+1", MaxSyntaxDepth): "nested deeper than the limit",
	} {
		if _, err := Format("a.star", source); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.20q: got %v, expected %q", source, err, expected)
		}
	}
}

func TestFormatRepository(t *testing.T) {
	fileCount := 0
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".star") || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		fileCount++
		// The evaluator's test files have several programs, some with a deliberate syntax error.
		programs := strings.Split(string(content), "\n---\n")
		for _, program := range programs {
			if _, syntaxErr := Dialect().Parse(path, program, 0); syntaxErr == nil || len(programs) == 1 {
				checkFormat(t, path, program)
			}
		}
		return err
	})
	if err != nil || fileCount < 50 {
		t.Fatalf("formatted %d files: %v", fileCount, err)
	}
}

func TestFormatRandomPrograms(t *testing.T) {
	programCount := uint64(500)
	if os.Getenv("RUFLO_SOAK") != "" {
		programCount = 100_000
	}
	for seed := range programCount {
		g := &programGenerator{Rand: rand.New(rand.NewPCG(seed, 0))}
		source := g.generateBlock("", int(seed%3))
		formatted := checkFormat(t, fmt.Sprint("seed ", seed), source)
		for i := 1; i <= g.commentCount && formatted != ""; i++ {
			if comment := fmt.Sprintf("# comment %d;", i); strings.Count(formatted, comment) != strings.Count(source, comment) {
				t.Errorf("seed %d lost %q:\n%s", seed, comment, source)
			}
		}
	}
}

// checkFormat checks that formatting source preserves its syntax tree and is idempotent, and returns the result.
func checkFormat(t *testing.T, name, source string) string {
	t.Helper()
	formatted, err := Format(name, source)
	if err != nil {
		t.Errorf("%v\n%s", err, source)
		return ""
	}
	if before, after := dumpSource(t, source), dumpSource(t, formatted); before != after {
		t.Errorf("%s: the syntax tree changed:\n%s\n%s", name, source, formatted)
	}
	if again, err := Format(name, formatted); err != nil || again != formatted {
		t.Errorf("%s: not idempotent (%v):\n%s\n%s", name, err, formatted, again)
	}
	return formatted
}

func dumpSource(t *testing.T, source string) string {
	tree, err := Dialect().Parse("", source, 0)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	dumpValue(&out, reflect.ValueOf(tree.Stmts))
	return out.String()
}

// dumpValue prints a syntax tree by reflection, independently of serializeSyntax. It omits positions, parentheses and
// the spelling of literals.
func dumpValue(out *strings.Builder, v reflect.Value) {
	switch node := v.Interface().(type) {
	case syntax.Position:
		return
	case *syntax.ParenExpr:
		dumpValue(out, reflect.ValueOf(node.X))
		return
	case *syntax.Literal:
		fmt.Fprintf(out, "%s:%q ", node.Token, fmt.Sprint(node.Value))
		return
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if v.IsNil() {
			out.WriteString("nil ")
		} else {
			dumpValue(out, v.Elem())
		}
	case reflect.Slice:
		out.WriteString("[")
		for i := range v.Len() {
			dumpValue(out, v.Index(i))
		}
		out.WriteString("]")
	case reflect.Struct:
		out.WriteString(v.Type().Name() + "{")
		for field, fieldValue := range v.Fields() {
			if field.IsExported() {
				dumpValue(out, fieldValue)
			}
		}
		out.WriteString("}")
	default:
		fmt.Fprint(out, v, " ")
	}
}
