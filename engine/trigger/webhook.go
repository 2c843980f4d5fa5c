package trigger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// The reasons for which a delivery is rejected. They are returned wrapped, with details that are safe to send.
var (
	ErrNoWebhook       = errors.New("no served flow with this name has a webhook")
	ErrUnauthenticated = errors.New("the request is not authenticated")
	ErrInvalidDelivery = errors.New("the delivery is invalid")
	ErrUnavailable     = errors.New("the webhook is unavailable; the server's log has the reason")
)

// maxDeliveryIDBytes limits an ID, because it is stored and displayed with the run.
const maxDeliveryIDBytes = 256

// Acknowledgement is the result of an accepted delivery.
type Acknowledgement struct {
	// RunID is empty for a ping, which starts no run.
	RunID       string
	IsDuplicate bool
}

// ReceiveWebhook authenticates a request for flow and queues its event durably. It calls readBody only if the
// flow has a webhook.
func (d *Dispatcher) ReceiveWebhook(ctx context.Context, flow string, header http.Header, readBody func() ([]byte, error)) (Acknowledgement, error) {
	w, entry := d.findWatcher(flow)
	if w == nil || !slices.ContainsFunc(entry.Triggers, func(spec engine.TriggerSpec) bool { return spec.Kind == engine.TriggerWebhook }) {
		if entry != nil && entry.Err != nil {
			return Acknowledgement{}, ErrUnavailable // the triggers of a flow that has not evaluated are unknown
		}
		return Acknowledgement{}, ErrNoWebhook
	}
	body, err := readBody()
	if err != nil {
		return Acknowledgement{}, err
	}
	spec, received, err := w.authenticate(webhookRequest{header, body, d.service.Now()})
	if err != nil || received.isPing {
		return Acknowledgement{}, err
	}
	params, err := w.buildWebhookParams(spec, received)
	if err != nil {
		return Acknowledgement{}, fmt.Errorf("%w: %w", ErrInvalidDelivery, err)
	}
	id := cmp.Or(received.id, rand.Text())
	runID, isNew, err := w.addEvent(ctx, engine.TriggerWebhook, id, params, spec.Scheme, id)
	if err != nil {
		d.log.Error().Str("flow", flow).Msg("cannot queue a webhook's event: " + err.Error())
		return Acknowledgement{}, ErrUnavailable
	}
	return Acknowledgement{RunID: runID, IsDuplicate: !isNew}, nil
}

// authenticate returns the first webhook of the flow that accepts the credentials of request.
func (w *flowWatcher) authenticate(request webhookRequest) (_ engine.TriggerSpec, _ delivery, rejection error) {
	for _, spec := range w.flow.Triggers {
		if spec.Kind != engine.TriggerWebhook {
			continue
		}
		key, err := w.readWebhookSecret(spec)
		if err != nil {
			w.log.Error().Str("flow", w.flow.Name).Str("trigger", spec.Describe()).Msg(err.Error())
			rejection = ErrUnavailable
			continue
		}
		received, err := verifyDelivery(spec.Scheme, key, request)
		if !errors.Is(err, ErrUnauthenticated) {
			return spec, received, err
		}
		rejection = cmp.Or(rejection, err)
	}
	return engine.TriggerSpec{}, delivery{}, rejection
}

// watchWebhookSecret reports an unusable secret before a delivery needs it. The secret may be in a file that changes.
func (w *flowWatcher) watchWebhookSecret(ctx context.Context, spec engine.TriggerSpec, reporter *errorReporter) {
	for delay := time.Duration(0); host.Sleep(ctx, delay) == nil; delay = time.Minute {
		_, err := w.readWebhookSecret(spec)
		reporter.report(ctx, err)
	}
}

// readWebhookSecret reads the secret on each call, so that a rotated one applies at once.
func (w *flowWatcher) readWebhookSecret(spec engine.TriggerSpec) (string, error) {
	environment, err := secret.ReadEnvironment(filepath.Dir(w.flow.File))
	if err != nil {
		return "", err
	}
	key, err := environment.ReadSecret(spec.Secret)
	switch {
	case err != nil:
		return "", err
	case key == "":
		return "", fmt.Errorf("the secret %s is empty, so anyone could sign a request", spec.Secret)
	case spec.Scheme == engine.SchemeStandard:
		if _, _, err := decodeStandardKey(key); err != nil {
			return "", fmt.Errorf("the secret %s %w", spec.Secret, err)
		}
	}
	return key, nil
}

// buildWebhookParams passes the body as text, unless the parameter is declared as a dict or a list.
func (w *flowWatcher) buildWebhookParams(spec engine.TriggerSpec, received delivery) (params engine.Params, _ error) {
	if len(received.id) > maxDeliveryIDBytes || !utf8.ValidString(received.id) {
		return params, fmt.Errorf("its ID must be UTF-8 text of at most %d bytes", maxDeliveryIDBytes)
	}
	if spec.TypeParam != "" {
		params.Text = value.Dict{{Key: spec.TypeParam, Value: value.String(received.eventType)}}
	}
	if spec.Param == "" {
		return params, nil
	}
	if !utf8.Valid(received.payload) {
		return params, errors.New("the body must be UTF-8 text")
	}
	for _, param := range w.flow.Params {
		if param.Name != spec.Param || param.Type == "string" {
			continue
		}
		parsed, err := value.ParseJSON(received.payload)
		if err != nil {
			return params, fmt.Errorf("the body is %w", err)
		} else if parsed.Type() != param.Type {
			return params, fmt.Errorf("the body is a JSON value of type %s, but the parameter %s has type %s", parsed.Type(), param.Name, param.Type)
		}
		params.Typed = value.Dict{{Key: spec.Param, Value: parsed}}
		return params, nil
	}
	params.Text = append(params.Text, value.Entry{Key: spec.Param, Value: value.String(received.payload)})
	return params, nil
}
