package modeltest

import (
	"context"

	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// sendSignal sends value to the run. A stepName that is not empty addresses that wait alone.
func sendSignal(runs *runs.Service, runID, name, stepName, val string) error {
	target, signal, err := runs.AddressSignal(context.Background(), runID, name, stepName, value.String(val))
	if err != nil {
		return err
	}
	return runs.Signal(context.Background(), target, signal)
}

// disableCache sets --no-cache on a resume.
func disableCache(request *backend.ResumeRequest) { request.NoCache = true }

func isCacheDisabled(request backend.ResumeRequest) bool { return request.NoCache }
