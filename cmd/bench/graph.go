package main

import (
	"fmt"
	"strconv"
	"strings"
)

// graph is a workload that every peer can run: steps s0, s1, … with the same command.
type graph struct {
	title    string
	steps    int
	needs    func(step int) []int
	parallel int
	// command is the peers' shell command; action is the equivalent Starlark.
	command, action string
	// makeShell, if set, adds make with that SHELL as a candidate.
	makeShell string
	// needsInStarlark is needs as an expression over i and the list of handles s.
	needsInStarlark string
}

func newFan(title string, steps int) graph {
	return graph{
		title: title, steps: steps, parallel: 2, command: "/bin/true", action: `shell("/bin/true")`,
		needs: func(int) []int { return nil }, needsInStarlark: "[]",
	}
}

// newLayers returns a graph in which each step needs every step of the previous layer. A width of 1 is a chain.
func newLayers(title string, depth, width int) graph {
	g := newFan(title, depth*width)
	g.needsInStarlark = fmt.Sprintf("s[max(i // %[1]d - 1, 0) * %[1]d:i // %[1]d * %[1]d]", width)
	g.needs = func(step int) (needs []int) {
		for need := max(step/width-1, 0) * width; need < step/width*width; need++ {
			needs = append(needs, need)
		}
		return needs
	}
	return g
}

func (g graph) renderStarlark() string {
	return fmt.Sprintf("s = []\nfor i in range(%d):\n    s.append(step(\"s%%d\" %% i, %s, needs = %s))\n",
		g.steps, g.action, g.needsInStarlark)
}

// renderPeerFile returns a peer's build file. head formats the names of all steps, joined by separator; rule formats
// one step's name, needs and command.
func (g graph) renderPeerFile(head, rule, nameFormat, separator, command string) string {
	names := func(steps []int) string {
		texts := make([]string, len(steps))
		for i, step := range steps {
			texts[i] = fmt.Sprintf(nameFormat, step)
		}
		return strings.Join(texts, separator)
	}
	all := make([]int, g.steps)
	var rules strings.Builder
	for step := range all {
		all[step] = step
		fmt.Fprintf(&rules, rule, "s"+strconv.Itoa(step), names(g.needs(step)), command)
	}
	return fmt.Sprintf(head, names(all)) + rules.String()
}

func (g graph) renderFiles() map[string]string {
	escaped, quoted := strings.ReplaceAll(g.command, "$", "$$"), strconv.Quote(g.command)
	return map[string]string{
		"flow.star":   g.renderStarlark(),
		"Makefile":    g.renderPeerFile(".PHONY: all %[1]s\nall: %[1]s\n", "%s: %s\n\t@%s\n", "s%d", " ", escaped),
		"build.ninja": g.renderPeerFile("rule run\n  command = $cmd\nbuild all: phony %s\n", "build %s: run %s\n  cmd = %s\n", "s%d", " ", escaped),
		"Taskfile.yml": g.renderPeerFile("version: '3'\nrun: once\nsilent: true\ntasks:\n  default:\n    deps: [%s]\n",
			"  %s:\n    deps: [%s]\n    cmds: [%s]\n", "s%d", ", ", quoted),
		"Snakefile": g.renderPeerFile("rule all:\n    input: [%s]\n",
			"rule %[1]s:\n    input: [%[2]s]\n    output: touch(\"done/%[1]s\")\n    shell: %[3]s\n", `"done/s%d"`, ", ", quoted),
	}
}

// compareGraph times g on ruflo and on every peer, and checks targets by candidate name.
func (b *bench) compareGraph(g graph, targets map[string]target) error {
	dir, err := b.createWorkloadDir(g.renderFiles())
	if err != nil {
		return err
	}
	parallel := strconv.Itoa(g.parallel)
	candidates := []candidate{
		{name: "ruflo", command: []string{b.ruflo, "run", "--parallel", parallel}},
		{name: "make", command: []string{"make", "-j", parallel}},
		{name: "ninja", command: []string{"ninja", "-j", parallel, "all"}, slow: g.steps > 1000},
	}
	if g.makeShell != "" {
		candidates = append(candidates, candidate{name: "make SHELL=" + g.makeShell, command: []string{"make", "-j", parallel, "SHELL=" + g.makeShell}})
	}
	// The remaining peers need minutes or gigabytes for dense or large graphs, so they skip those.
	if len(g.needs(g.steps-1)) <= 1 {
		candidates = append(candidates, candidate{name: "task", command: []string{"task", "--concurrency", parallel}, slow: g.steps > 1000})
		if g.steps <= 1000 {
			candidates = append(candidates, candidate{name: "snakemake", command: []string{"snakemake", "--forceall", "--cores", parallel}, slow: true})
		}
	}
	for i, c := range candidates {
		candidates[i].target = targets[c.name]
	}
	return b.compareCandidates(g.title, dir, candidates...)
}
