package overview

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/ruflo-engine/ruflo/engine"
)

const (
	// A scope with more than maxUnfoldedSteps steps has each set of at least minGroupSize similar steps folded.
	maxUnfoldedSteps, minGroupSize = 24, 6
	// Above maxNodes, each column is folded, and if that is not enough, the columns are merged into bandCount.
	maxNodes, bandCount = 90, 8
)

// Graph is one scope of a run. StepCount, Counts, FirstFailure and Unconfirmed are those of the whole run.
type Graph struct {
	StepCount    int    `json:"step_count"`
	Counts       Counts `json:"counts"`
	FirstFailure string `json:"first_failure,omitzero"`
	Unconfirmed  string `json:"unconfirmed,omitzero"`
	Notice       string `json:"notice,omitzero"`
	// Trail lists the scopes that lead to this one, outermost first.
	Trail []string `json:"trail"`
	Nodes []Node   `json:"nodes"`
}

// Node is one step, or a group of steps.
type Node struct {
	// Key is the name of Step. The key of a group starts with a slash.
	Key    string `json:"key"`
	Label  string `json:"label"`
	Column int    `json:"column"`
	// Needs are the keys of nodes in earlier columns.
	Needs  []string      `json:"needs"`
	Count  int           `json:"count"`
	Counts Counts        `json:"counts"`
	Status engine.Status `json:"status"`
	Span
	Step *Step `json:"step,omitzero"`
}

// group is the steps of a Node, as indexes of Report.Steps.
type group struct {
	key     string
	depth   int
	members []int
}

// groupKey has the attributes that the members of a group share.
type groupKey struct {
	depth        int
	action, stem string
}

// BuildGraph returns the graph of scope, and false if scope names no step.
func (x *Index) BuildGraph(scope string) (Graph, bool) {
	if _, found := x.FindStep(scope); !found && scope != "" {
		return Graph{}, false
	}
	graph := Graph{Counts: x.CountSteps(), FirstFailure: x.findFirstFailure(""), Unconfirmed: x.Unconfirmed, Notice: x.Notice}
	for _, count := range graph.Counts {
		graph.StepCount += count
	}
	for name := scope; name != ""; name = x.getScope(x.byName[name]) {
		graph.Trail = slices.Insert(graph.Trail, 0, name)
	}
	graph.Nodes = x.buildNodes(scope)
	return graph, true
}

// BuildTopLevelGraph returns the graph of the scope "" of report, which may be lazy. Of consecutive children that
// succeeded and have no descendants, it keeps only the first in memory.
func BuildTopLevelGraph(report *engine.Report) Graph {
	const maxInitialCapacity = 1 << 15
	x := &Index{Report: new(*report), omittedCounts: map[string]int{}}
	isSuccessfulChild := func(step *engine.StepReport) bool {
		return step.Parent != "" && step.Step.Role == "" && step.Status == engine.Success
	}
	x.Steps = make([]engine.StepReport, 0, min(report.StepCount(), maxInitialCapacity))
	for step := range report.AllSteps() {
		// A step's descendants follow it, so the last step has none unless step is the first.
		if last := len(x.Steps) - 1; last > 0 && step.Parent != x.Steps[last].Step.Name && x.Steps[last].Parent == x.Steps[last-1].Parent &&
			isSuccessfulChild(&x.Steps[last]) && isSuccessfulChild(&x.Steps[last-1]) {
			x.omittedCounts[x.Steps[last].Parent]++
			x.Steps = x.Steps[:last]
		}
		x.Steps = append(x.Steps, *step)
	}
	graph, _ := x.BuildGraph("")
	return graph
}

// Locate returns the scope of the step at index, and the key of its node there.
func (x *Index) Locate(index int) (scope, key string) {
	x.build()
	scope = x.getScope(index)
	for _, g := range x.getGroups(scope) {
		if _, found := slices.BinarySearch(g.members, index); found {
			key = g.key
		}
	}
	return scope, key
}

func (x *Index) buildNodes(scope string) []Node {
	groups := x.getGroups(scope)
	var depths []int
	groupOf := make([]*group, len(x.Steps))
	for _, g := range groups {
		depths = append(depths, g.depth)
		for _, index := range g.members {
			groupOf[index] = g
		}
	}
	slices.Sort(depths)
	depths = slices.Compact(depths)
	nodes := make([]Node, len(groups))
	for i, g := range groups {
		nodes[i] = x.describeGroup(scope, g)
		nodes[i].Column, _ = slices.BinarySearch(depths, g.depth)
		for _, index := range g.members {
			x.visitNeeds(index, func(need int) {
				if other := groupOf[need]; other != nil && other.depth < g.depth && !slices.Contains(nodes[i].Needs, other.key) {
					nodes[i].Needs = append(nodes[i].Needs, other.key)
				}
			})
		}
	}
	return nodes
}

// visitNeeds calls visit for the needs of the step at index, and for the owner of a hook.
func (x *Index) visitNeeds(index int, visit func(need int)) {
	names := x.Steps[index].Step.Needs
	if isHook(&x.Steps[index]) {
		names = []string{x.Steps[index].Parent}
	}
	for _, name := range names {
		if need, found := x.byName[name]; found {
			visit(need)
		}
	}
}

func (x *Index) describeGroup(scope string, g *group) Node {
	node := Node{Key: g.key, Count: len(g.members), Counts: Counts{}, Span: x.measureSpan(g.members)}
	first := g.members[0]
	stem := x.getStem(scope, first)
	for _, index := range g.members {
		node.Counts[x.Steps[index].Status]++
		if stem != "" && x.getStem(scope, index) != stem {
			stem = ""
		}
	}
	node.Status = Statuses[max(0, slices.IndexFunc(Statuses, func(status engine.Status) bool { return node.Counts[status] > 0 }))]
	switch {
	case node.Count == 1:
		node.Label, node.Step = x.getShortName(scope, first), new(x.describeStep(first))
	case stem == "":
		node.Label = formatCount(node.Count) + " steps"
	default:
		node.Label = formatCount(node.Count) + " × " + stem
	}
	return node
}

// formatCount returns count with thousands separators.
func formatCount(count int) string {
	if count < 1000 {
		return fmt.Sprint(count)
	}
	return fmt.Sprintf("%s,%03d", formatCount(count/1000), count%1000)
}

func (x *Index) getShortName(scope string, index int) string {
	return strings.TrimPrefix(x.Steps[index].Step.Name[len(scope):], "/")
}

// getStem returns the leading letters of a step's short name, followed by the role of a hook.
func (x *Index) getStem(scope string, index int) string {
	stem := x.getShortName(scope, index)
	if end := strings.IndexFunc(stem, func(r rune) bool { return !unicode.IsLetter(r) }); end >= 0 {
		stem = stem[:end]
	}
	if step := &x.Steps[index]; isHook(step) {
		return strings.TrimPrefix(stem+"/"+string(step.Step.Role), "/")
	}
	return stem
}

func (x *Index) getGroups(scope string) []*group {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.groups[scope] == nil && len(x.scopes[scope]) > 0 {
		x.groups[scope] = x.foldScope(scope)
	}
	return x.groups[scope]
}

// foldScope returns the finest grouping of scope that has at most maxNodes groups.
func (x *Index) foldScope(scope string) []*group {
	members := x.scopes[scope]
	depths, minSize := x.computeDepths(members), minGroupSize
	if len(members) <= maxUnfoldedSteps {
		minSize = len(members) + 1
	}
	groups := x.groupSteps(members, minSize, func(index int) groupKey {
		return groupKey{depths[index], x.Steps[index].Step.Action, x.getStem(scope, index)}
	})
	if groups == nil {
		groups = x.groupSteps(members, minSize, func(index int) groupKey { return groupKey{depth: depths[index]} })
	}
	if groups == nil {
		bandWidth := slices.Max(depths)/bandCount + 1
		groups = x.groupSteps(members, 2, func(index int) groupKey { return groupKey{depth: depths[index] / bandWidth} })
	}
	return groups
}

// groupSteps groups members by key, and splits each group below minSize into its steps. It returns nil for more than
// maxNodes groups.
func (x *Index) groupSteps(members []int, minSize int, getKey func(index int) groupKey) (groups []*group) {
	var candidates []*group
	byKey := map[groupKey]*group{}
	for _, index := range members {
		key := getKey(index)
		g := byKey[key]
		if g == nil {
			g = &group{key: fmt.Sprintf("/%d/%s/%s", key.depth, key.action, key.stem), depth: key.depth}
			if byKey[key], candidates = g, append(candidates, g); len(candidates) > maxNodes {
				return nil
			}
		}
		g.members = append(g.members, index)
	}
	for _, g := range candidates {
		if len(g.members) >= minSize {
			groups = append(groups, g)
			continue
		}
		for _, index := range g.members {
			groups = append(groups, &group{key: x.Steps[index].Step.Name, depth: g.depth, members: []int{index}})
		}
	}
	if len(groups) > maxNodes {
		return nil
	}
	return groups
}

// computeDepths returns, by index in Report.Steps, the length of the longest chain of needs before each of members.
// Handlers follow all other steps.
func (x *Index) computeDepths(members []int) []int {
	depths, unvisitedNeeds, dependants := make([]int, len(x.Steps)), make([]int, len(x.Steps)), make([][]int, len(x.Steps))
	isMember := make([]bool, len(x.Steps))
	for _, index := range members {
		isMember[index] = true
	}
	var ready []int
	for _, index := range members {
		x.visitNeeds(index, func(need int) {
			if isMember[need] {
				dependants[need] = append(dependants[need], index)
				unvisitedNeeds[index]++
			}
		})
		if unvisitedNeeds[index] == 0 {
			ready = append(ready, index)
		}
	}
	for ; len(ready) > 0; ready = ready[1:] {
		for _, dependant := range dependants[ready[0]] {
			depths[dependant] = max(depths[dependant], depths[ready[0]]+1)
			if unvisitedNeeds[dependant]--; unvisitedNeeds[dependant] == 0 {
				ready = append(ready, dependant)
			}
		}
	}
	handlerDepth := slices.Max(depths) + 1
	for _, index := range members {
		if step := &x.Steps[index]; step.Step.Role != "" && !isHook(step) {
			depths[index] = handlerDepth
		}
	}
	return depths
}
