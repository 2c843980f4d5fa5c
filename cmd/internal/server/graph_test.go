package server

import (
	"fmt"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/overview"
)

const fanOutFlow = `
def fan_out():
    for i in range(99):
        step("item%d" % i, call(lambda i: fail("bad item") if i < 3 else i, i))
first = step("first", call(lambda: 1), undo = call(lambda: fail("no undo")), cleanup = call(lambda: 1))
step("fan", call(fan_out), needs = first)
`

func (s testServer) getJSON[T any](path string) T {
	s.t.Helper()
	return decodeJSON[T](s.t, s.expectResponse(200, "GET "+path, ""))
}

func formatNodes(graph overview.Graph) string {
	var nodes []string
	for _, node := range graph.Nodes {
		nodes = append(nodes, fmt.Sprint(node.Label, " ", node.Status, " ", node.Column, node.Needs))
	}
	return strings.Join(nodes, ", ")
}

func expectEqual[T any](t *testing.T, actual, expected T) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %+v, expected %+v", actual, expected)
	}
}

func TestGraphHasHooksAndCountsEachFailureOnce(t *testing.T) {
	s := newTestServer(t, map[string]string{"flow.star": fanOutFlow})
	expectEqual(t, formatNodes(s.getJSON[overview.Graph]("/api/flow/graph?name=flow")),
		"first pending 0 [], first/undo pending 1 [first], first/cleanup pending 1 [first], fan pending 1 [first]")
	s.expectResponse(201, "POST /api/runs?wait", `{"flow": "flow", "id": "r"}`)
	graph := s.getJSON[overview.Graph]("/api/runs/r/graph")
	expectEqual(t, formatNodes(graph), "first success 0 [], first/undo failed 1 [first], first/cleanup success 1 [first], fan failed 1 [first]")
	expectEqual(t, graph.Counts, overview.Counts{engine.Success: 98, engine.Failed: 4})
	expectEqual(t, graph.Nodes[3].Step.Counts, overview.Counts{engine.Success: 96, engine.Failed: 3})

	inner := s.getJSON[overview.Graph]("/api/runs/r/graph?parent=fan")
	expectEqual(t, formatNodes(inner), "99 × item failed 0 []")
	expectEqual(t, inner.Trail, []string{"fan"})
	members := "/api/runs/r/steps?parent=fan&group=" + url.QueryEscape(inner.Nodes[0].Key)
	for query, expected := range map[string]string{
		"&limit=1&offset=98": "99 fan/item98", "&status=failed&offset=2": "3 fan/item2", "&search=ITEM98": "1 fan/item98", "&order=status&limit=1": "99 fan/item0",
	} {
		page := s.getJSON[overview.Page](members + query)
		expectEqual(t, fmt.Sprint(page.Total, " ", page.Steps[0].Name), expected)
	}
	detail := s.getJSON[stepDetail]("/api/runs/r/step?step=fan/item5")
	expectEqual(t, []string{detail.Scope, detail.Node}, []string{"fan", inner.Nodes[0].Key})
	s.expectResponse(404, "GET /api/runs/r/graph?parent=absent", "")
	s.expectResponse(400, "GET /api/runs/r/steps?order=size", "")
}

func TestGridAndGraphFollowResume(t *testing.T) {
	s := newTestServer(t, map[string]string{"flow.star": `step("a", call(lambda: fail("bad")))`})
	s.expectResponse(201, "POST /api/runs?wait", `{"flow": "flow", "id": "old"}`)
	writeFile(t, s.Dir, "flow.star", "step('a', call(lambda: 1))\nstep('b', call(lambda: 1))")
	s.expectResponse(201, "POST /api/runs?wait", `{"flow": "flow", "id": "new"}`)
	type grid struct {
		Rows []overview.Row `json:"rows"`
	}
	rows := s.getJSON[grid]("/api/flow/grid?name=flow").Rows
	if len(rows) != 2 || rows[0].Cells[0].Status != engine.Success || rows[0].Cells[1].Status != engine.Failed || rows[1].Cells[1] != nil {
		t.Errorf("the rows are %+v", rows)
	}
	s.expectResponse(202, "POST /api/runs/old/resume?wait&steps=false", "")
	expectEqual(t, formatNodes(s.getJSON[overview.Graph]("/api/runs/old/graph")), "a success 0 [], b success 0 []")
}

func TestGraphSizeIsBounded(t *testing.T) {
	t.Parallel()
	for name, getNeeds := range map[string]func(i int) []string{
		"fan":   func(int) []string { return nil },
		"chain": func(i int) []string { return []string{fmt.Sprint("s", i-1)} },
		"mesh":  func(i int) []string { return []string{fmt.Sprint("s", i-5)} },
	} {
		var steps []*engine.Step
		for i := range 5000 {
			steps = append(steps, &engine.Step{Name: fmt.Sprint("s", i), Template: &engine.Template{Action: fmt.Sprint("action", i%200)}, Needs: getNeeds(i)})
		}
		graph, _ := overview.NewFlowIndex(steps).BuildGraph("")
		stepCount := 0
		for _, node := range graph.Nodes {
			stepCount += node.Count
		}
		if len(graph.Nodes) > 90 || stepCount != len(steps) {
			t.Errorf("%s: %d nodes have %d steps", name, len(graph.Nodes), stepCount)
		}
	}
}
