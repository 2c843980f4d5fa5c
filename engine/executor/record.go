package executor

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// recordResult returns the attempt's result, after syncing all its files.
func (a *attemptState) recordResult(fields value.Dict) (*engine.Result, error) {
	result := &engine.Result{}
	for _, field := range fields {
		if stored := a.runner.encodeIfSpilled(field.Value); a.task.Sensitive || stored == nil {
			result.Fields = append(result.Fields, field)
		} else {
			_, _ = a.openField(field.Key).Write(stored) // finish reports the error
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := errors.Join(a.recordStreams(result), a.recordFields(result), a.recordDir(result)); err != nil {
		return nil, err
	}
	if !a.task.Sensitive {
		a.runner.files.RecordSecretFree(result, a.runner.mask)
		a.runner.files.RecordSecretDigests(result, a.runner.mask)
	}
	isInArtifactDir := func(file engine.Artifact) bool { return !filepath.IsAbs(file.Path) }
	if slices.ContainsFunc(result.Files(), isInArtifactDir) {
		return result, a.runner.files.Sync()
	}
	return result, nil
}

func (a *attemptState) recordStreams(result *engine.Result) error {
	var outputErr, stderrErr error
	if a.output != nil {
		result.Output, outputErr = a.output.finish()
	}
	if a.stderr != nil {
		if result.Stderr, stderrErr = a.stderr.finish(); stderrErr == nil && result.Stderr.Size == 0 {
			result.Stderr.Path = "" // an empty .stderr needs no file
		}
	}
	if a.outputFile != nil {
		file, files := *a.outputFile, a.runner.files
		file.Path = strings.TrimPrefix(file.Path, files.Root+string(filepath.Separator))
		result.Output = &engine.Stream{Artifact: file, Head: readMaskedHead(a.runner.mask, files.Resolve(file.Path), file.Size)}
	}
	a.recordCharset(result.Output)
	return errors.Join(outputErr, stderrErr)
}

func (a *attemptState) recordFields(result *engine.Result) error {
	var errs []error
	for _, field := range a.fields {
		stream, err := field.finish()
		switch {
		case err != nil:
			errs = append(errs, err)
		case field.isOversize():
			result.Spilled = append(result.Spilled, engine.SpilledField{Name: field.field, Unavailable: errTooLarge.Error()})
		case !stream.Inline:
			result.Spilled = append(result.Spilled, engine.SpilledField{Name: field.field, Artifact: stream.Artifact})
		default:
			// A field that a failed attempt left incomplete is omitted.
			if v, err := value.ParseStored(stream.Head); err == nil {
				result.Fields = append(result.Fields, value.Entry{Key: field.field, Value: v})
			}
		}
	}
	return errors.Join(errs...)
}

func (a *attemptState) recordDir(result *engine.Result) (err error) {
	if !a.hasDir {
		return nil
	}
	files := a.runner.files
	result.Dir = a.stem
	if artifact.IsEmptyDir(files.Resolve(a.stem)) {
		if !a.output.mayContain(a.stem) { // otherwise a later step may use the path
			files.MarkEmpty(a.stem, a.isDirReusable)
		}
		return nil
	}
	if result.Artifacts, err = files.RecordTree(a.stem, a.runner.mask); err != nil {
		return fmt.Errorf("cannot record the files in $RUFLO_OUT: %w", err)
	}
	return nil
}

// recordCharset sets the Charset of output, and decodes its Head.
func (a *attemptState) recordCharset(output *engine.Stream) {
	if a.outputCharset == "" || output == nil || output.Inline {
		return
	}
	prefix := readExcerpt(a.runner.files.Resolve(output.Path), 0, min(output.Size, engine.InlineBytes+maskMargin))
	decoded, _ := artifact.DecodeCharset([]byte(prefix), a.outputCharset) // reading a field reports the error
	head := a.Mask(string(decoded))
	if output.Size > engine.InlineBytes {
		head = strings.ToValidUTF8(head[:min(len(head), engine.InlineBytes)], "")
	}
	output.Charset, output.Head = a.outputCharset, []byte(head)
}
