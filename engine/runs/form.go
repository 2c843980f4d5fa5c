package runs

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Form is the parameters that a flow declares for the values entered so far.
type Form struct {
	Fields []FormField
	// IsMissingValues is true if a required parameter has no valid value. Err may then be caused by its placeholder.
	IsMissingValues bool
	// Err is the error of the evaluation. Fields are then those declared before it.
	Err error
}

// FormField is a parameter in a Form. Its Default is None if the caller gave a value, or must not see it.
type FormField struct {
	engine.Param
	IsSecret bool
	// Text is the given text, or else text that parses to the default. It is nil if there is neither.
	Text *string
}

// EvaluateForm evaluates a flow as a start would, without side effects. request has its File, Root and Params.Text.
func (s *Service) EvaluateForm(ctx context.Context, request engine.LoadRequest) (Form, error) {
	ctx, cancel := context.WithTimeout(ctx, EvaluationTimeout)
	defer cancel()
	request.RunID, request.Time, request.State = "preview", s.Now(), s.newStateReader(ctx)
	request.Started, request.Describe, request.Form = request.Time, true, true
	flow, err := s.Load(ctx, request)
	if flow == nil || ctx.Err() != nil {
		return Form{}, err
	}
	form, masked := Form{IsMissingValues: len(flow.Placeholders) > 0, Err: err}, secret.MaskParams(flow)
	for _, param := range flow.Params {
		field := FormField{Param: param, IsSecret: secret.IsSecretParam(flow.Inputs, param.Name)}
		given, isGiven := request.Params.Text.Lookup(param.Name)
		if isGiven {
			field.Text = new(string(given.(value.String)))
		}
		if isVisible := value.AreEqual(masked.Get(param.Name), flow.Inputs.Params.Get(param.Name)); param.Default != nil && (isGiven || !isVisible) {
			field.Default = value.None{}
		} else if !isGiven {
			field.Text = formatDefault(param.Default, flow.Placeholders)
		}
		form.Fields = append(form.Fields, field)
	}
	return form, nil
}

// formatDefault returns text that parses to val. It returns nil if there is none, or if val contains a placeholder.
func formatDefault(val value.Value, placeholders []string) *string {
	if value.IsNone(val) {
		return nil
	}
	text, isText := val.(value.String)
	if !isText {
		encoded, err := value.AppendJSON(nil, val)
		if parsed, _ := value.ParseJSON(encoded); err != nil || parsed == nil || val.Type() != "float" && !value.AreEqual(parsed, val) {
			return nil
		}
		text = value.String(encoded)
	}
	for _, name := range placeholders {
		if strings.Contains(string(text), engine.FormatPlaceholder(name)) {
			return nil
		}
	}
	if !utf8.ValidString(string(text)) {
		return nil
	}
	return new(string(text))
}
