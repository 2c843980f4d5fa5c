package runs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/runlog"
)

// ReadLogPage returns the lines of the log of run that query selects.
func (s *Service) ReadLogPage(ctx context.Context, run engine.Summary, query runlog.Query) (page runlog.Page, err error) {
	err = s.ViewLog(ctx, run.ID, func(entries *io.SectionReader) error {
		page, err = s.newLog(ctx, run, entries).ReadPage(ctx, query)
		return err
	})
	return page, err
}

// WriteLogText writes the lines of the log of run that match filter to out.
func (s *Service) WriteLogText(ctx context.Context, run engine.Summary, filter runlog.Filter, out io.Writer) error {
	return s.ViewLog(ctx, run.ID, func(entries *io.SectionReader) error { return s.newLog(ctx, run, entries).WriteText(ctx, out, filter) })
}

func (s *Service) newLog(ctx context.Context, run engine.Summary, entries *io.SectionReader) runlog.Log {
	return runlog.Log{Entries: entries, OpenRemainder: func(entry *engine.LogEntry) (*os.File, error) {
		artifactDir, err := s.materializeStep(ctx, run, entry.Step)
		if err != nil {
			return nil, err
		}
		file, info, err := OpenArtifact(artifactDir, entry.Remainder.Path)
		if err == nil && info.Size() != entry.Remainder.FileSize {
			return nil, errors.Join(fmt.Errorf("%s was modified", entry.Remainder.Path), file.Close())
		}
		return file, err
	}}
}

// materializeStep returns the artifact directory of run, after it has downloaded the files of step from a cluster.
func (s *Service) materializeStep(ctx context.Context, run engine.Summary, step string) (artifactDir string, err error) {
	report, state := &engine.Report{Summary: run}, engine.NewState()
	if s.IsCluster() {
		if _, err := s.ReadEvents(ctx, run.ID, 0, state.Replay); err != nil {
			return "", err
		}
	}
	s.CompleteReport(ctx, report, state)
	snapshot, _ := state.Snapshot(step) // without a result, there is nothing to download
	report.Steps = []engine.StepReport{{StepSnapshot: snapshot}}
	return report.ArtifactDir, s.Materialize(ctx, report)
}

// OpenArtifact opens the regular file at path in artifactDir. A later step may have replaced it with a symbolic link or
// a FIFO.
func OpenArtifact(artifactDir, path string) (*os.File, os.FileInfo, error) {
	root, err := os.OpenRoot(artifactDir)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil, errors.Join(fmt.Errorf("%s is not a regular file", path), err, file.Close())
	}
	return file, info, nil
}
