package cli

import (
	"errors"
	"path/filepath"
	"time"

	"github.com/ruflo-engine/ruflo/cmd/internal/replay"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/faults"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/starlark/flowtest"
)

// faultsResult is the JSON that test --faults prints.
type faultsResult struct {
	// MocksFrom is the run whose results are the mocks.
	MocksFrom string `json:"mocks_from,omitzero"`
	*faults.Report
}

func reportFaults(c *commandContext) error {
	if c.NArg() > 1 || c.IsSet("run") || c.IsSet("from-run") {
		return errors.New("--faults takes one flow file, and no --run or --from-run")
	}
	flow, err := c.describeFlow(c.Args().First(), nil)
	if err != nil {
		return err
	}
	suite, err := newSuite(c, flow.File)
	if err != nil {
		return err
	}
	now := time.Now()
	request := runs.Simulation{
		Flow: flow, IsUnattended: true, Run: engine.RunInfo{ID: "preview", Flow: flow.Settings.Name, File: flow.File, Started: now, Time: now},
	}
	var result faultsResult
	if result.MocksFrom, err = c.mockLastSuccess(suite, &request); err != nil {
		return err
	}
	if result.Report, err = faults.Survey(c.ctx, suite.Simulate, request); err != nil {
		return err
	}
	environment, _ := secret.ReadEnvironment(filepath.Dir(flow.File)) // on an error it still contains the process environment
	if result.Error = secret.NewMask(flow, environment).Text(result.Error); c.Bool("json") {
		return c.printJSON(result)
	}
	c.stdout.PrintFaults(result.Report, result.MocksFrom)
	return nil
}

// mockLastSuccess sets the mocks and signals of request from the flow's last successful run, and returns its ID or "".
func (c *commandContext) mockLastSuccess(suite flowtest.Suite, request *runs.Simulation) (string, error) {
	service, err := c.openService(request.Flow.File)
	if err != nil {
		return "", err
	}
	found, err := service.List(c.ctx, backend.Filter{File: request.Flow.File, Status: engine.Success, Limit: 1})
	if err != nil || len(found) == 0 {
		return "", err
	}
	recording, err := service.ReadRecording(c.ctx, found[0].ID)
	if err != nil {
		return "", err
	}
	request.Mocks, request.Signals = replay.BuildMocks(c.ctx, suite, recording.Report, recording.Inputs)
	return recording.ID, nil
}
