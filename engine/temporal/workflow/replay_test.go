package workflow

import (
	"compress/gzip"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/store/blob"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// TestReplay checks that this code can continue the runs of every supported workflow version.
func TestReplay(t *testing.T) {
	for version := minVersion; version <= currentVersion; version++ {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS(fmt.Sprint("testdata/version", version))); err != nil {
			t.Fatal(err)
		}
		store, err := blob.Open(dir, "archive")
		if err != nil {
			t.Fatal(err)
		}
		paths, _ := filepath.Glob(filepath.Join(dir, "*.json.gz")) // the pattern is valid
		if len(paths) == 0 {
			t.Fatalf("version %d has no recorded history", version)
		}
		for _, path := range paths {
			if err := replayHistory(cluster.Archive{Store: store}, path); err != nil {
				t.Errorf("version %d: %s: %v", version, filepath.Base(path), err)
			}
		}
	}
}

func replayHistory(archive cluster.Archive, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	reader, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	history, err := client.HistoryFromJSON(reader, client.HistoryJSONOptions{})
	if err != nil {
		return err
	}
	replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{
		DataConverter: protocol.NewDataConverter(), ExternalStorage: protocol.NewExternalStorage(archive), DisableDeadlockDetection: true,
	})
	if err != nil {
		return err
	}
	Register(replayer, "ruflo")
	return replayer.ReplayWorkflowHistory(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), history)
}
