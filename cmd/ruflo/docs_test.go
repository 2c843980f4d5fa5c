package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// TestDocs runs the code blocks of every page, in order, in a directory that
// contains a copy of examples/. The info string of a block selects the mode:
//
//	python              a complete flow, which must succeed
//	python validate     a flow that needs the network, so is only validated
//	python error TEXT   a flow that must be rejected with a message that contains TEXT
//	python test         a test file, which must pass
//	sh                  commands, which must succeed
//	console             commands after "$ ", each followed by its output, if that is to be checked.
//	                    One must succeed unless it ends in "# exits with N"
//	console background  the same for a "ruflo serve" that the later blocks connect to
//	ANY file=PATH       a file that the later blocks use
//	ANY skip            code that cannot run in a test
//	text                not code
//
// In output, "…" matches any text, and whitespace and times are not compared.
func TestDocs(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for path, text := range readManualPages(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			session := newDocSession(t)
			for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
				t.Logf("running\n%s", block[0])
				session.runBlock(block[1], block[2], block[3])
			}
		})
	}
}

// TestDocsLinks checks that every relative link resolves and that the README links to every page.
func TestDocsLinks(t *testing.T) {
	t.Parallel()
	pages := readManualPages(t)
	for path, text := range pages {
		for _, link := range relativeLink.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
			target, anchor := path, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if anchor != "" && !slices.Contains(listHeadingAnchors(pages[target]), anchor) {
				t.Errorf("%s: %s has no heading #%s", path, target, anchor)
			}
		}
		if page := strings.TrimPrefix(path, "../../"); strings.HasPrefix(page, "docs/") && !strings.Contains(pages["../../README.md"], page) {
			t.Errorf("the README does not link to %s", page)
		}
	}
}

var (
	fencedBlock        = regexp.MustCompile("(?ms)^```(\\w*) *([^\n]*)\n(.*?)^```$")
	relativeLink       = regexp.MustCompile(`\]\(([^:#)]*)#?([^:)]*)\)`)
	markdownHeading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	nonAnchorCharacter = regexp.MustCompile(`[^\w -]`)
	exitStatusComment  = regexp.MustCompile(`# exits with (\d+)`)
	signInLink         = regexp.MustCompile(`http://(\S+)/signin#token=(\S+)\n`)
	timeInOutput       = regexp.MustCompile(`<?\b(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|\d[\d.hm]*s)\b`)
)

// readManualPages returns the text of each Markdown page, keyed by path.
func readManualPages(t *testing.T) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob("../../docs/*.md")
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md", "../../CHANGELOG.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

// listHeadingAnchors returns the GitHub anchor of each heading in text.
func listHeadingAnchors(text string) (anchors []string) {
	for _, heading := range markdownHeading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
		anchors = append(anchors, strings.ReplaceAll(nonAnchorCharacter.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return anchors
}

// docPreamble is prepended to each shell script. It replaces "go run ./cmd/ruflo"
// with the binary under test, and makes other go commands no-ops.
const docPreamble = `set -euo pipefail
exec 2>&1
go() { if [[ "$1 $2" == "run ./cmd/ruflo" ]]; then ruflo "${@:3}"; fi; }
`

// docServerAddress is the server address in the manual. Tests replace it with a free port.
const docServerAddress = "127.0.0.1:8642"

// docSession is the state shared by the code blocks of one page.
type docSession struct {
	project
	env           []string
	serverAddress string // the address of the page's server, once started
}

func newDocSession(t *testing.T) *docSession {
	t.Helper()
	p := newProject(t, map[string]string{".gitconfig": "[user]\nname = test\nemail = test@example.com\n"})
	if err := os.Rename(copyExamples(t).dir, filepath.Join(p.dir, "examples")); err != nil {
		t.Fatal(err)
	}
	// Inherit only PATH and HOME, because other variables would override a page's .env file.
	return &docSession{project: p, env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"),
		"GIT_CONFIG_GLOBAL=" + filepath.Join(p.dir, ".gitconfig"), "RUFLO_CACHE=" + t.TempDir(),
	}}
}

func (s *docSession) runBlock(language, options, code string) {
	mode, message, _ := strings.Cut(options, " ")
	if path, isFile := strings.CutPrefix(mode, "file="); isFile {
		s.writeFile(path, code)
		return
	}
	if mode == "skip" || language == "text" {
		return
	}
	switch kind := strings.TrimSpace(language + " " + mode); kind {
	case "python":
		s.runFlow(code, "run", 0)
	case "python validate":
		s.runFlow(code, "validate", 0)
	case "python error":
		s.expectDocumentedOutput("…"+message+"…", s.runFlow(code, "validate", 2))
	case "python test":
		s.writeFile("example_test.star", code)
		s.runRuflo(0, "test", "example_test.star")
	case "sh":
		s.waitForExit(s.startBash(code), 0)
	case "console":
		for _, transcriptEntry := range strings.Split("\n"+code, "\n$ ")[1:] {
			command, shown, _ := strings.Cut(transcriptEntry, "\n")
			status := 0
			if statusMatch := exitStatusComment.FindStringSubmatch(command); statusMatch != nil {
				status, _ = strconv.Atoi(statusMatch[1])
			}
			s.expectDocumentedOutput(shown, s.waitForExit(s.startBash(command), status))
		}
	case "console background":
		command, shown, _ := strings.Cut(strings.TrimPrefix(code, "$ "), "\n")
		s.expectDocumentedOutput(shown, s.startServer(command))
	default:
		s.t.Fatalf("unknown kind of block %q", kind)
	}
}

func (s *docSession) runFlow(code, command string, status int) string {
	s.writeFile("example.star", code)
	return s.waitForExit(s.startBash("ruflo "+command+" example.star"), status)
}

// startBash starts script with stderr redirected to stdout.
func (s *docSession) startBash(script string) *process {
	command := exec.Command("bash", "-c", docPreamble+strings.ReplaceAll(script, docServerAddress, s.serverAddress))
	command.Env = s.env
	return s.startCommand(command)
}

// startServer runs command until the test ends, and returns its start-up output.
func (s *docSession) startServer(command string) string {
	server := s.startBash(fmt.Sprintf("exec %s --listen 127.0.0.1:0 >serve.log 2>&1", command))
	s.requireCondition("the server listens", func() bool { return server.hasExited() || signInLink.MatchString(s.readFile("serve.log")) })
	link := signInLink.FindStringSubmatch(s.readFile("serve.log"))
	if link == nil {
		s.t.Fatalf("the server exited:\n%s", s.readFile("serve.log"))
	}
	s.serverAddress, s.env = link[1], append(s.env, "RUFLO_TOKEN="+link[2])
	return strings.ReplaceAll(s.readFile("serve.log"), s.serverAddress, docServerAddress)
}

// expectDocumentedOutput fails the test unless actual matches expected. An empty expected matches any output.
func (s *docSession) expectDocumentedOutput(shown, actual string) {
	normalizeOutput := func(text string) string {
		return strings.Join(strings.Fields(timeInOutput.ReplaceAllString(text, "TIME")), " ")
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(normalizeOutput(shown)), "…", ".*")
	if shown != "" && !regexp.MustCompile("^"+pattern+"$").MatchString(normalizeOutput(actual)) {
		s.t.Fatalf("the page shows\n%s\nbut the output is\n%s", shown, actual)
	}
}
