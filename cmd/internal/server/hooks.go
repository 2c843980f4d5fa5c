package server

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/ruflo-engine/ruflo/engine/trigger"
)

// hookBodyTimeout limits the upload of a body, which precedes its authentication.
const hookBodyTimeout = 30 * time.Second

type hookResponse struct {
	Run       string `json:"run,omitzero"`
	Duplicate bool   `json:"duplicate"`
}

func (s *Server) receiveHook(w http.ResponseWriter, r *http.Request) error {
	result, err := s.dispatcher.ReceiveWebhook(r.Context(), r.PathValue("flow"), r.Header, func() ([]byte, error) { return readHookBody(w, r) })
	switch {
	case errors.Is(err, trigger.ErrNoWebhook):
		return httpError{err, http.StatusNotFound}
	case errors.Is(err, trigger.ErrUnauthenticated):
		w.Header().Set("WWW-Authenticate", `Bearer realm="webhook"`)
		return httpError{err, http.StatusUnauthorized}
	case errors.Is(err, trigger.ErrInvalidDelivery):
		return httpError{err, http.StatusBadRequest}
	case errors.Is(err, trigger.ErrUnavailable):
		return httpError{err, http.StatusServiceUnavailable}
	case err != nil:
		return err
	case result.IsDuplicate || result.RunID == "":
		return writeJSON(w, http.StatusOK, hookResponse{result.RunID, result.IsDuplicate})
	}
	return writeJSON(w, http.StatusAccepted, hookResponse{Run: result.RunID})
}

func readHookBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	controller := http.NewResponseController(w)
	_ = controller.SetReadDeadline(time.Now().Add(hookBodyTimeout)) // if the connection is closed, the read fails too
	body, err := io.ReadAll(r.Body)
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return nil, newHTTPError(http.StatusRequestEntityTooLarge, "the body is over the limit of %d MB", maxBodyBytes>>20)
	} else if err != nil {
		return nil, newHTTPError(http.StatusBadRequest, "cannot read the body: %w", err)
	}
	_ = controller.SetReadDeadline(time.Time{}) // an expired deadline would cancel the request's context
	return body, nil
}
