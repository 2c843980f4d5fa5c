package server

import (
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
)

const twoQuestionsFlow = `
staging = step("staging", wait_for("go", prompt = "Deploy to staging?"))
step("production", wait_for("go", prompt = "Deploy to PRODUCTION?"), needs = staging)
`

// awaitQuestion waits until the only question is that of step.
func (s testServer) awaitQuestion(query, step string) question {
	s.t.Helper()
	var page questionPage
	s.waitUntil("the only question is "+step, func() bool {
		page = s.getJSON[questionPage]("/api/questions" + query)
		return page.Total == 1 && page.Questions[0].Step == step
	})
	return page.Questions[0]
}

func TestStaleAnswerIsRejected(t *testing.T) {
	s := newTestServer(t, map[string]string{"flow.star": twoQuestionsFlow})
	s.expectResponse(201, "POST /api/runs", `{"flow": "flow", "id": "r"}`)
	staging := s.awaitQuestion("", "staging")
	s.expectResponse(202, "POST "+staging.URL, "true")
	s.expectResponse(409, "POST "+staging.URL, "true")
	production := s.awaitQuestion("", "production")
	s.expectResponse(409, "POST "+staging.URL, "true")
	s.expectResponse(202, "POST "+production.URL, "true")
	s.awaitStatus("r", engine.Success)

	s.expectResponse(202, "POST /api/runs/r/resume", `{"rerun": ["production"]}`)
	repeated := s.awaitQuestion("", "production")
	s.expectResponse(409, "POST "+production.URL, "true")
	s.expectResponse(202, "POST "+repeated.URL, "true")
}

func TestQuestionOfSubflowIsListedForItsParent(t *testing.T) {
	s := newTestServer(t, map[string]string{"child.star": twoQuestionsFlow, "parent.star": `step("deploy", subflow("child.star"))`})
	s.expectResponse(201, "POST /api/runs", `{"flow": "parent", "id": "r"}`)
	asked := s.awaitQuestion("?run=r", "staging")
	expectEqual(t, s.awaitQuestion("", "staging"), asked)
	if asked.RootRun != "r" || asked.Flow != "child" || !asked.CanAnswer {
		t.Errorf("the question is %+v", asked)
	}
	s.awaitStatus("r", engine.Waiting)
	expectContains(t, s.expectResponse(200, "GET /api/runs/r/graph", ""), `"counts":{"waiting":1}`, "Deploy to staging?")
	s.expectResponse(202, "POST "+asked.URL, "true")
	s.awaitQuestion("?run=r", "production")
}

func TestAnsweredQuestionOfRunWithoutProcessIsNotListed(t *testing.T) {
	s := newTestServer(t, nil)
	// The server does not resume a run of a flow outside its directory.
	run, err := s.Service.Start(t.Context(), backend.StartRequest{File: writeFile(t, t.TempDir(), "flow.star", twoQuestionsFlow), NoWait: true})
	requireNoError(t, err)
	_, err = run.Wait()
	requireNoError(t, err)
	expectEqual(t, s.awaitQuestion("", "staging").CanAnswer, false)
	target, signal, err := s.Service.AddressSignal(t.Context(), run.ID(), "go", "staging", nil)
	requireNoError(t, err)
	requireNoError(t, s.Service.Signal(t.Context(), target, signal))
	expectEqual(t, s.getJSON[questionPage]("/api/questions").Total, 0)
}
