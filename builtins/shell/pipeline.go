package shell

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"mvdan.cc/sh/v3/syntax"

	"github.com/ruflo-engine/ruflo/builtins/process"
)

// pipeStatusTrap appends a failureRecord to $RUFLO_PIPESTATUS for each command
// that fails. It has no newline, so the script keeps its line numbers.
const pipeStatusTrap = `set -E; trap 'ruflo_failure=("$LINENO" "${PIPESTATUS[*]}" "$-" "$BASH_COMMAND"); ` +
	`(umask 077; printf "%s\0" "${ruflo_failure[@]}" >>"$RUFLO_PIPESTATUS") 2>/dev/null || :' ERR; `

// A pipelineTracer finds the command that made a bash script fail through pipefail.
type pipelineTracer struct {
	*parsedScript
	// recordPath exists only after a command has failed.
	recordPath string
}

// A parsedScript is immutable.
type parsedScript struct {
	source string
	// pipelines lists the commands of each pipeline. It is nil if the script sets its own ERR trap.
	pipelines [][]*syntax.Stmt
}

// lastParsedScript is a cache, because the steps of a fan-out usually share one script.
var lastParsedScript atomic.Pointer[parsedScript]

type failureRecord struct {
	line int
	// statuses has the exit code of each command of the pipeline.
	statuses []string
	errexit  bool
	// command is the last simple command that started.
	command string
}

// newPipelineTracer returns nil if source has no pipeline or sets its own ERR trap.
func newPipelineTracer(command *process.Command, source string) *pipelineTracer {
	if !strings.Contains(source, "|") {
		return nil
	}
	source, script := strings.ToValidUTF8(source, "_"), lastParsedScript.Load()
	if script == nil || script.source != source {
		script = &parsedScript{source: source}
		if file, err := parseScript(source, "bash"); err == nil && !setsErrorTrap(file) {
			script.pipelines = listPipelines(file)
		}
		lastParsedScript.Store(script)
	}
	if script.pipelines == nil {
		return nil
	}
	t := &pipelineTracer{script, filepath.Join(os.TempDir(), "ruflo-pipestatus-"+rand.Text())}
	command.Setenv("RUFLO_PIPESTATUS", t.recordPath)
	return t
}

func setsErrorTrap(file *syntax.File) bool {
	for node := range syntax.Preorder(file) {
		if call, isCall := node.(*syntax.CallExpr); isCall && len(call.Args) > 0 && call.Args[0].Lit() == "trap" && slices.Contains(listWords(call), "ERR") {
			return true
		}
	}
	return false
}

func listPipelines(file *syntax.File) (pipelines [][]*syntax.Stmt) {
	isNested := map[syntax.Node]bool{}
	var flatten func(statement *syntax.Stmt) []*syntax.Stmt
	flatten = func(statement *syntax.Stmt) []*syntax.Stmt {
		if !isPipeline(statement.Cmd) {
			return []*syntax.Stmt{statement}
		}
		isNested[statement] = true
		binary := statement.Cmd.(*syntax.BinaryCmd)
		return append(flatten(binary.X), flatten(binary.Y)...)
	}
	for node := range syntax.Preorder(file) {
		if statement, isStatement := node.(*syntax.Stmt); isStatement && !isNested[statement] {
			if commands := flatten(statement); len(commands) > 1 {
				pipelines = append(pipelines, commands)
			}
		}
	}
	return pipelines
}

func (t *pipelineTracer) consumeRecords() (records []failureRecord) {
	content, err := os.ReadFile(t.recordPath)
	if err != nil {
		return nil
	}
	_ = os.Remove(t.recordPath)
	for fields := strings.Split(string(content), "\x00"); len(fields) > 4; fields = fields[4:] {
		line, _ := strconv.Atoi(fields[0]) // 0 matches no pipeline
		records = append(records, failureRecord{line, strings.Fields(fields[1]), strings.Contains(fields[2], "e"), fields[3]})
	}
	return records
}

// describeFailure names the command that made a pipeline exit with exitCode although its last command succeeded. It
// returns "" if the script failed for another reason.
func (t *pipelineTracer) describeFailure(records []failureRecord, exitCode int) string {
	if len(records) == 0 || !records[len(records)-1].errexit {
		return ""
	}
	// A failure in a subshell is followed by that of the command that contains the subshell.
	for len(records) > 1 && len(records[len(records)-1].statuses) == 1 && strings.Contains(records[len(records)-1].command, "|") {
		records = records[:len(records)-1]
	}
	record := records[len(records)-1]
	index := len(record.statuses) - 1
	for index >= 0 && record.statuses[index] == "0" {
		index--
	}
	if index < 0 || index == len(record.statuses)-1 || record.statuses[index] != strconv.Itoa(exitCode) {
		return ""
	}
	if commands := t.findPipeline(record); commands != nil {
		return fmt.Sprintf("`%s` failed in a pipeline, which fails the step under pipefail", t.formatCommand(commands[index]))
	}
	return fmt.Sprintf("command %d of the pipeline at line %d failed, which fails the step under pipefail", index+1, record.line)
}

// findPipeline returns the only pipeline that fits record, or nil.
func (t *pipelineTracer) findPipeline(record failureRecord) []*syntax.Stmt {
	candidates := slices.Clone(t.pipelines)
	for _, differs := range []func(commands []*syntax.Stmt) bool{
		func(commands []*syntax.Stmt) bool { return len(commands) != len(record.statuses) },
		func(commands []*syntax.Stmt) bool {
			return record.line < int(commands[0].Pos().Line()) || record.line > int(commands[len(commands)-1].End().Line())
		},
		func(commands []*syntax.Stmt) bool {
			return !slices.Equal(strings.Fields(t.getSource(commands[len(commands)-1].Cmd)), strings.Fields(record.command))
		},
	} {
		if candidates = slices.DeleteFunc(candidates, differs); len(candidates) == 1 {
			return candidates[0]
		}
	}
	return nil
}

func (t *pipelineTracer) getSource(node syntax.Node) string {
	if node == nil {
		return ""
	}
	return t.source[node.Pos().Offset():node.End().Offset()]
}

// formatCommand returns the first line of a command, with "…" for its data.
func (t *pipelineTracer) formatCommand(statement *syntax.Stmt) string {
	line, _, _ := strings.Cut(t.getSource(statement), "\n")
	return regexp.MustCompile(`(\$\{`+variablePrefix+`\d+\})+`).ReplaceAllLiteralString(line, "…")
}
