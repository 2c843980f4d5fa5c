package artifact

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine/value"
)

func createGlobTree(t *testing.T) string {
	dir := t.TempDir()
	for _, name := range []string{
		"x", "a.csv", "B.CSV", "1.csv", "2.csv", "10.csv", ".env", "a b.csv", "é.csv", "[a", "{a}", "a]", "*", "-", "a,b", "line\nbreak",
		"a/x", "a/a.csv", "a/b/x", "a/b/a/1.csv", "a/.hidden/x", ".git/x", "d/2.csv", "[a]/x",
	} {
		if err := errors.Join(os.MkdirAll(path.Dir(dir+"/"+name), 0o755), os.WriteFile(dir+"/"+name, nil, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	for name, target := range map[string]string{"link": "a", "d/link": "../a/b", "broken": "missing", "a/b/loop": ".", "link.csv": "a.csv"} {
		if err := os.Symlink(target, dir+"/"+name); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestGlobMatchesLikeBash(t *testing.T) {
	if testing.Short() {
		t.Skip("requires bash")
	}
	if err := exec.Command("bash", "-O", "globstar", "-c", "((BASH_VERSINFO[0] >= 5))").Run(); err != nil && os.Getenv("CI") != "true" {
		t.Skip("bash 5 is not installed:", err)
	}
	dir, random := createGlobTree(t), rand.New(rand.NewPCG(5, 6))
	patterns := []string{"**/", "**/**/x", "./**/x", "a//*", "a/../*.csv", `a\ b.*`, "{a/x,d/*}", "{,a/}x", "line?break"}
	segments := []string{
		"*", "**", "**", "*", "?", "a", "b", "d", "x", "link", ".*", "*.csv", "**.csv", "?.csv", "[ab]", "[!a]*", "[^a]", "[]a]", "[a-]", "[a", "[.]env", `\[a]`, `\*`,
		"[[:digit:]]*", "[0-9].csv", "{a}", "{a,d}", "{a,{b,x}}", "{1..10}.csv", "*.{csv,CSV}", ".hidden", "broken",
	}
	patterns = append(patterns, segments...)
	for range 1500 {
		var chosen []string
		for range 2 + random.IntN(2) {
			chosen = append(chosen, segments[random.IntN(len(segments))])
		}
		patterns = append(patterns, strings.Join(chosen, "/")+[]string{"", "", "", "/"}[random.IntN(4)])
	}
	script := "shopt -s globstar nullglob\n"
	for _, pattern := range patterns {
		script += "for p in " + pattern + `; do [[ ( -e $p || -L $p ) ]] && printf '%s\1' "$p"; done; printf '\0'` + "\n"
	}
	bash := exec.Command("bash")
	bash.Dir, bash.Stdin, bash.Env = dir, strings.NewReader(script), []string{"LC_ALL=C.UTF-8"}
	output, err := bash.Output()
	if err != nil {
		t.Fatal(err)
	}
	for i, listed := range strings.Split(string(output), "\x00")[:len(patterns)] {
		expected := strings.FieldsFunc(listed, func(r rune) bool { return r == 1 })
		for j := range expected {
			expected[j] = path.Clean(expected[j])
		}
		slices.Sort(expected)
		expected = slices.Compact(expected)
		if actual, err := Glob(dir, value.String(patterns[i])); err != nil || !slices.Equal(actual.(value.List), value.Strings(expected)) {
			t.Errorf("%s: got %q, %v; bash matches %q", patterns[i], actual, err, expected)
		}
	}
}

func TestGlobKeepsDotDotAfterALink(t *testing.T) {
	actual, err := Glob(createGlobTree(t), value.String("d/link/../*.csv"))
	if err != nil || !slices.Equal(actual.(value.List), value.Strings([]string{"d/link/../a.csv"})) {
		t.Errorf("got %q, %v", actual, err)
	}
}
