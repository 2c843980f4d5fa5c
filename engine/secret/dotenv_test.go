package secret

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func parseDotenvText(text string) (map[string]string, error) {
	environment := Environment{dotenv: map[string]string{}, sources: map[string]string{}, fixed: true}
	return environment.dotenv, environment.parseDotenv(".env", text)
}

// writeTree creates files, by relative path, in a new directory that it returns.
func writeTree(t *testing.T, files map[string]string) string {
	t.Helper()
	root := must(filepath.EvalSymlinks(t.TempDir()))
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		writeFile(t, path, content)
	}
	return root
}

func TestDotenvSyntaxInEachEncoding(t *testing.T) {
	const text = `# settings
PLAIN=a$b#c$$
export SPACED = two words

PORT=8080 #port
COMMENTED=80	# the port
COLOR = #fff
DOUBLE="a # \"b\"\n$c\d" # why
SINGLE='C:\new\\${PORT}'
APOSTROPHE='it\'s'
LINES="one
two"
EMPTY=
EMPTY_COMMENTED= # none
BARE
export BARE_COMMENTED # a=b
URL=http://host:${PORT}/${DOTENV_UNSET:-}${EMPTY}x
QUOTED="${SPACED} ${EMPTY:-default} ${PORT:-1}"
COPY=${SINGLE}
UNCLOSED=pa${ss
EQUALS=a=b==`
	expected := map[string]string{
		"PLAIN": "a$b#c$$", "SPACED": "two words", "PORT": "8080", "COMMENTED": "80", "COLOR": "#fff", "DOUBLE": "a # \"b\"\n$c\\d",
		"SINGLE": `C:\new\\${PORT}`, "APOSTROPHE": "it's", "LINES": "one\ntwo", "EMPTY": "", "EMPTY_COMMENTED": "", "EQUALS": "a=b==",
		"URL": "http://host:8080/x", "QUOTED": "two words default 8080", "COPY": `C:\new\\${PORT}`, "UNCLOSED": "pa${ss",
	}
	for name, saved := range map[string]string{
		"clean":  text,
		"CRLF":   "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"NBSP":   strings.ReplaceAll(text, " #port", "\u00a0#port"),
		"UTF-16": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
	} {
		environment := Environment{dotenv: map[string]string{}, sources: map[string]string{}, fixed: true}
		err := environment.readDotenv(filepath.Join(writeTree(t, map[string]string{".env": saved}), ".env"))
		if err != nil || !maps.Equal(environment.dotenv, expected) {
			t.Errorf("%s: got %q, %v", name, environment.dotenv, err)
		}
	}
}

func TestDotenvErrorsContainTheLineNumberButNotTheText(t *testing.T) {
	for text, expected := range map[string]string{
		"A=1\n\nhunter2 x\n":            ".env:3: this line is not NAME=value",
		"A: hunter2=\n":                 ".env:1: this line is not NAME=value",
		"A=1\nB=\"hunter2\n":            ".env:2: the value of B has no closing quote",
		"B='hunter2's'\n":               ".env:1: the value of B continues after its closing quote",
		"B=“hunter2”\n":                 ".env:1: the value of B starts with a curly quote",
		"B=${A:?hunter2}\n":             ".env:1: the value of B has a ${...} that is neither",
		"B=a${hunter2}\n":               ".env:1: the value of B uses ${...}, which is not set",
		"A=1\nB=${DOTENV_UNSET}/data\n": ".env:2: the value of B uses ${DOTENV_UNSET}, which is not set",
		"B=${A-hunter2}\n":              ".env:1: the value of B has a ${...} that is neither",
		"A\x00=\x00hunter2\x00":         "save the file as UTF-8",

		"A=hunter2\n" + strings.Repeat("A=${A}${A}\n", 60): "the value of A expands to more than 1 MB",
	} {
		_, err := parseDotenvText(text)
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, expected %s", text, err, expected)
		}
	}
}

func TestDotenvIsReadUpToTheProjectRoot(t *testing.T) {
	for _, marker := range []string{"ruflo.lock", ".ruflo/format", ""} {
		files := map[string]string{
			".env":                     "T_ABOVE=1\n",
			"project/.env":             "T_TARGET=prod\nT_LEVEL=root\nT_REGION=eu\nT_PASSWORD=hunter2\nT_KEY_FILE=key.txt\n",
			"project/key.txt":          "from a file\n",
			"project/flows/.env/bin":   "",
			"project/flows/daily/.env": "T_LEVEL=nearest\nT_PATH=${T_TARGET}/${T_REGION}\nT_TARGET\n",
		}
		if marker != "" {
			files["project/"+marker] = ""
		}
		root := writeTree(t, files)
		if t.Chdir(root); marker == "" {
			t.Chdir(filepath.Join(root, "project")) // where the first run creates the workspace
		}
		t.Setenv("T_REGION", "us")
		environment := must(ReadEnvironment(filepath.Join(root, "project/flows/daily")))
		expected := map[string]string{"T_TARGET": "prod", "T_LEVEL": "nearest", "T_PATH": "prod/us", "T_KEY_FILE": "key.txt"}
		if actual := environment.NonSecretDotenv(); !maps.Equal(actual, expected) {
			t.Errorf("marker %q: got %v, expected %v", marker, actual, expected)
		}
		if secret, err := environment.ReadSecret("T_KEY"); secret != "from a file" {
			t.Errorf("marker %q: T_KEY is %q, %v", marker, secret, err)
		}
	}
}

func TestUnsetVariableDoesNotStopParsing(t *testing.T) {
	t.Setenv("T_OVERRIDDEN", "exported")
	environment := Environment{dotenv: map[string]string{}, sources: map[string]string{}}
	err := environment.parseDotenv(".env", "T_OVERRIDDEN=${T_UNSET}\nT_PATH=${T_UNSET}/data\nT_PASSWORD=hunter2\n")
	if err == nil || !strings.HasPrefix(err.Error(), ".env:2: ") || environment.dotenv["T_PASSWORD"] != "hunter2" {
		t.Errorf("got %v and %v", err, environment.dotenv)
	}
}
