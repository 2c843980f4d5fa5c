package modeltest

import (
	"fmt"
	"math/rand/v2"
)

// generator makes the random choices of one case.
type generator struct {
	*rand.Rand
	// kinds has the step kinds that this case uses, repeated by weight. A case
	// with few kinds combines them more often.
	kinds                 []stepKind
	lastName, lastVersion int
}

const maxNestingDepth = 2

func newGenerator(seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), kinds: []stepKind{kindRow, kindRow}}
	for kind := kindCompute; kind <= kindSubflow; kind++ {
		if g.drawPercent(55) {
			g.kinds = append(g.kinds, kind)
			if kind == kindResource || kind == kindMessage {
				g.kinds = append(g.kinds, kind)
			}
		}
	}
	return g
}

func (g *generator) drawPercent(percent int) bool { return g.IntN(100) < percent }

// drawSize returns an integer in [0, limit). Small ones are likelier, which keeps the average case quick.
func (g *generator) drawSize(limit int) int { return min(g.IntN(limit), g.IntN(limit)) }

func (g *generator) pickItem[T any](items []T) T { return items[g.IntN(len(items))] }

func (g *generator) nextVersion() int {
	g.lastVersion++
	return g.lastVersion
}

func (g *generator) nextName() string {
	g.lastName++
	return fmt.Sprintf("s%d", g.lastName)
}

func (g *generator) nextMessage() string { return fmt.Sprintf("message%d", g.nextVersion()) }

// scope restricts the steps of a body.
type scope struct {
	depth int
	// retried is true below a call or loop with retries. A retry repeats a wait
	// without a resume, so a duplicate signal may answer it.
	retried bool
}

func (g *generator) generateFlow(stepCount int, scope scope) *flowSpec {
	flow := &flowSpec{cacheByDefault: g.drawPercent(12), parallel: g.pickItem([]int{1, 1, 1, 4})}
	for index := range stepCount {
		kind := g.pickKind(scope)
		if scope.depth > 0 && index == stepCount-1 {
			kind = g.pickItem([]stepKind{kindCompute, kindRow, kindRow, kindFile})
		}
		flow.steps = append(flow.steps, g.generateStep(kind, flow.steps, scope))
	}
	return flow
}

func (g *generator) pickKind(scope scope) stepKind {
	for {
		kind := g.pickItem(g.kinds)
		isContainer := kind >= kindCall
		if kind == kindWait && scope.retried || isContainer && (scope.depth == maxNestingDepth || scope.depth > 0 && g.drawPercent(50)) {
			continue
		}
		return kind
	}
}

// generateStep returns a step that may depend on predecessors.
func (g *generator) generateStep(kind stepKind, predecessors []*stepSpec, scope scope) *stepSpec {
	step := &stepSpec{name: g.nextName(), kind: kind, version: g.nextVersion()}
	for index, predecessor := range predecessors {
		if g.drawPercent(25) || index == len(predecessors)-1 && g.drawPercent(60) {
			step.needs = append(step.needs, dependency{predecessor, g.pickMode(step, predecessor)})
			if kind == kindRow && predecessor.kind == kindRow && predecessor.hook == "undo" {
				step.table = predecessor
			}
		}
	}
	if kind != kindMessage && kind != kindWait && g.drawPercent(25) {
		step.retries = 1 + g.IntN(2)
	}
	switch {
	case step.isAction():
		g.addActionOptions(step)
	case kind == kindWait:
		step.sharesSignal = g.drawPercent(40)
	default:
		scope.depth++
		scope.retried = scope.retried || kind != kindSubflow && step.retries > 0
		step.body = g.generateFlow(1+g.drawSize(3), scope)
	}
	return step
}

func (g *generator) pickMode(step, need *stepSpec) dependencyMode {
	exported, _ := need.exportedStep()
	// A dependency with declared outputs enters a cache key by those outputs alone.
	visibleInWorld := exported.kind == kindFile ||
		(exported.kind == kindRow || exported.kind == kindResource) && !need.containsKind(kindFile)
	switch {
	case need.kind == kindMessage || g.drawPercent(10):
		return byOrder
	case step.isAction() && visibleInWorld && g.drawPercent(65):
		return byWorld
	}
	return byReference
}

func (g *generator) addActionOptions(step *stepSpec) {
	switch step.kind {
	case kindResource:
		step.hook, step.functionHook = g.pickItem([]string{"cleanup", "cleanup", "undo"}), g.drawPercent(60)
	case kindMessage:
		step.message, step.hook = g.nextMessage(), g.pickItem([]string{"", "", "", "undo"})
	case kindRow:
		step.hook = g.pickItem([]string{"", "", "undo"})
		step.functionHook = step.hook != "" && g.drawPercent(30)
	}
	step.cached = step.hook == "" && step.kind != kindMessage && g.drawPercent(45)
	if g.drawPercent(25) {
		step.inputVersion = g.nextVersion()
	}
	if g.drawPercent(15) {
		step.variableVersion = g.nextVersion()
	}
	step.declaresLog, step.appendsLog = g.drawPercent(6), g.drawPercent(12)
}
