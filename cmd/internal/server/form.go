package server

import (
	"net/http"
	"slices"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

type formField struct {
	view.Param
	Secret bool    `json:"secret,omitzero"`
	Text   *string `json:"text"`
	Error  string  `json:"error,omitzero"`
}

type form struct {
	Params   []formField `json:"params"`
	Complete bool        `json:"complete"`
	Error    string      `json:"error,omitzero"`
}

func (s *Server) evaluateForm(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Flow       string            `json:"flow"`
		TextParams map[string]string `json:"text_params"`
	}
	if err := readBody(r, &body); err != nil {
		return err
	}
	flow, err := s.findFlow(r.Context(), body.Flow)
	if err != nil {
		return err
	}
	evaluated, err := s.Service.EvaluateForm(r.Context(), engine.LoadRequest{
		File: flow.File, Root: s.Root, DefaultName: flow.Name, Params: engine.Params{Text: convertTextParams(body.TextParams)},
	})
	if err != nil {
		return httpError{runs.NewMaskedError(flow.File, err), http.StatusBadRequest}
	}
	if evaluated.Err != nil {
		evaluated.Err = runs.NewMaskedError(flow.File, evaluated.Err)
	}
	return writeJSON(w, http.StatusOK, renderForm(evaluated))
}

func renderForm(evaluated runs.Form) form {
	rendered := form{Complete: evaluated.Err == nil && !evaluated.IsMissingValues}
	for _, field := range evaluated.Fields {
		param := view.FromParams([]engine.Param{field.Param})[0]
		rendered.Params = append(rendered.Params, formField{param, field.IsSecret, field.Text, field.Error})
		rendered.Complete = rendered.Complete && field.Error == ""
	}
	if evaluated.Err == nil {
		return rendered
	}
	failure := newErrorResponse(evaluated.Err)
	switch index := slices.IndexFunc(rendered.Params, func(field formField) bool { return field.Name == failure.Param }); {
	case index >= 0 && rendered.Params[index].Error == "":
		rendered.Params[index].Error = failure.Message
	case index < 0 && !evaluated.IsMissingValues:
		rendered.Error = failure.Message
	}
	return rendered
}
