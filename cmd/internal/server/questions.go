package server

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/access"
	"github.com/ruflo-engine/ruflo/engine/overview"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

type question struct {
	ID        string    `json:"id"`
	Run       string    `json:"run"`
	Flow      string    `json:"flow"`
	Step      string    `json:"step"`
	Attempt   int       `json:"attempt"`
	Signal    string    `json:"signal"`
	Prompt    string    `json:"prompt"`
	Since     time.Time `json:"since"`
	Deadline  time.Time `json:"deadline,omitzero"`
	Approvers []string  `json:"approvers,omitempty"`
	RootRun   string    `json:"root_run"`
	RootFlow  string    `json:"root_flow"`
	CanAnswer bool      `json:"can_answer"`
	URL       string    `json:"url"`
}

type questionPage struct {
	Total     int        `json:"total"`
	Questions []question `json:"questions"`
}

func (s *Server) listQuestions(w http.ResponseWriter, r *http.Request) error {
	offset, limit, err := parsePage(r)
	if err != nil {
		return err
	}
	questions, err := s.inspector.ListQuestions(r.Context(), r.URL.Query().Get("run"))
	if err != nil {
		return err
	}
	page := questionPage{Total: len(questions)}
	for _, q := range overview.SlicePage(questions, offset, limit) {
		page.Questions = append(page.Questions, s.renderQuestion(q, getCaller(r)))
	}
	return writeJSON(w, http.StatusOK, page)
}

func (s *Server) renderQuestion(q runs.Question, caller access.Identity) question {
	isServed := s.registry.Contains(q.Run.File) || s.registry.Contains(q.Root.File)
	wait := url.Values{"step": {q.Step}, "attempt": {strconv.Itoa(q.Attempt)}}
	return question{
		ID: fmt.Sprintf("%s/%d/%s", q.Run.ID, q.Attempt, q.Step), Run: q.Run.ID, Flow: q.Run.Flow, Step: q.Step, Attempt: q.Attempt,
		Signal: q.Signal, Prompt: q.Prompt, Since: q.Since, Deadline: q.Deadline, Approvers: q.Approvers, RootRun: q.Root.ID, RootFlow: q.Root.Flow,
		CanAnswer: isServed && caller.Role.Includes(access.Operator) && engine.IsApprover(q.Approvers, caller.Name),
		URL:       "/api/runs/" + url.PathEscape(q.Run.ID) + "/signals/" + url.PathEscape(q.Signal) + "?" + wait.Encode(),
	}
}
