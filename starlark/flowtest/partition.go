package flowtest

import (
	"math"
	"strings"

	"go.starlark.net/syntax"
)

// Each test evaluates its file again, which takes time in proportion to the number of definitions. A partition
// therefore divides the tests into groups, and gives each group a source without the tests of the others.

// minGroupSize is also the number of tests up to which a file is not divided.
const minGroupSize = 32

type partition struct {
	// sections are consecutive parts of the file's text.
	sections    []section
	groupByTest map[string]int
	// source is the source for sourceGroup, the group that was requested last.
	source      []byte
	sourceGroup int
}

type section struct {
	text      string
	lineCount int
	// group is sharedGroup unless the section is the definition of an independent test.
	group int
}

const sharedGroup = -1

// newPartition divides text, whose syntax tree is tree.
func newPartition(text string, tree *syntax.File) *partition {
	p := &partition{groupByTest: map[string]int{}}
	tests := findIndependentTests(tree)
	// A group compiles the shared sections once, and each of its tests evaluates the whole group.
	groupSize := max(minGroupSize, int(math.Sqrt(float64(len(tests)))))
	lines := strings.SplitAfter(strings.ReplaceAll(text, "\r", "\n"), "\n") // the scanner reads a lone CR as LF
	start, group := 0, sharedGroup
	endSection := func(end int) {
		p.sections = append(p.sections, section{strings.Join(lines[start:end], ""), end - start, group})
		start, group = end, sharedGroup
	}
	for _, statement := range tree.Stmts {
		def, _ := statement.(*syntax.DefStmt)
		if tests[def] || group != sharedGroup {
			endSection(int(syntax.Start(statement).Line) - 1)
		}
		if tests[def] {
			group = len(p.groupByTest) / groupSize
			p.groupByTest[def.Name.Name] = group
		}
	}
	endSection(len(lines))
	return p
}

// findIndependentTests returns the top-level tests whose definition has no effect on the rest of the file: they have no
// default values to evaluate, and their name occurs nowhere else.
func findIndependentTests(tree *syntax.File) map[*syntax.DefStmt]bool {
	useCounts := map[string]int{}
	syntax.Walk(tree, func(node syntax.Node) bool {
		if identifier, isIdentifier := node.(*syntax.Ident); isIdentifier && strings.HasPrefix(identifier.Name, testPrefix) {
			useCounts[identifier.Name]++
		}
		return true
	})
	tests := map[*syntax.DefStmt]bool{}
	for _, statement := range tree.Stmts {
		if def, isDef := statement.(*syntax.DefStmt); isDef && len(def.Params) == 0 && useCounts[def.Name.Name] == 1 {
			tests[def] = true
		}
	}
	return tests
}

// getSource returns the text with empty lines in place of the tests of other groups, so that positions are unchanged.
func (p *partition) getSource(test string) []byte {
	group, isIndependent := p.groupByTest[test]
	if !isIndependent {
		group = sharedGroup
	}
	if p.source != nil && p.sourceGroup == group {
		return p.source
	}
	p.source, p.sourceGroup = nil, group
	for _, s := range p.sections {
		if s.group == sharedGroup || s.group == group {
			p.source = append(p.source, s.text...)
		} else {
			p.source = append(p.source, strings.Repeat("\n", s.lineCount)...)
		}
	}
	return p.source
}
