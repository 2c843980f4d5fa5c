package artifact

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// A patch log is an append-only file with successive versions of a value. Each record is a line with the SHA-256 of
// the previous record, a space, and a patch. The first record has no hash, and the whole value in its stored form.

// AppendPatch appends a record to the log whose last record is previous, and syncs it. If previous has no Patch, it
// creates a log, and payload is the whole value. It sets the Patch and SHA256 of field.
func (d *Directory) AppendPatch(field *engine.SpilledField, previous engine.SpilledField, payload []byte) error {
	record, start := engine.PatchRecord{Log: field.Path + ".log"}, int64(0)
	if previous.Patch == nil {
		previous.SHA256 = ""
	} else {
		record.Log, start = previous.Patch.Log, previous.Patch.End
	}
	line := fmt.Appendf(nil, "%s %s\n", previous.SHA256, payload)
	record.End = start + int64(len(line))
	field.Patch, field.SHA256 = &record, hashBytes(line)
	file, err := d.Create(record.Log)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(line, start)
	if err = errors.Join(err, host.SyncFile(file), file.Close()); err == nil && start == 0 {
		err = d.Sync()
	}
	return err
}

func hashBytes(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// readRange returns the bytes of the log at path from start to end.
func readRange(path string, start, end int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s is missing", path)
	}
	defer func() { _ = file.Close() }()
	content := make([]byte, end-start)
	if _, err = file.ReadAt(content, start); err == io.EOF {
		err = fmt.Errorf("%s was modified", path)
	}
	return content, err
}

// PatchVerifier checks patch logs. It reads each record once if the fields are checked in order.
type PatchVerifier struct {
	// Root is the artifact directory.
	Root string
	// digest is the SHA-256 of the record that ends at offset in log.
	log, digest string
	offset      int64
}

// Verify returns an error if a record on which a patched field of result depends is missing or modified.
func (r *PatchVerifier) Verify(result *engine.Result) (err error) {
	for _, field := range result.PatchedFields() {
		err = errors.Join(err, r.readRecords(field, func([]byte) error { return nil }))
	}
	return err
}

// readRecords verifies the records up to that of field that r has not read, and calls visit with each payload.
func (r *PatchVerifier) readRecords(field engine.SpilledField, visit func(payload []byte) error) (err error) {
	path := host.Resolve(r.Root, field.Patch.Log)
	if path != r.log || field.Patch.End < r.offset {
		*r = PatchVerifier{Root: r.Root, log: path}
	}
	defer func() {
		if r.offset = field.Patch.End; err != nil {
			r.log = ""
		}
	}()
	content, err := readRange(path, r.offset, field.Patch.End)
	if err != nil {
		return err
	}
	for line := range bytes.Lines(content) {
		previousDigest, payload, _ := bytes.Cut(line, []byte(" "))
		if string(previousDigest) != r.digest || visit(payload) != nil {
			return fmt.Errorf("%s was modified", path)
		}
		r.digest = hashBytes(line)
	}
	if r.digest != field.SHA256 {
		return fmt.Errorf("%s was modified", path)
	}
	return nil
}

// PatchReader reconstructs the values of patched fields. It reads each record once if the fields are read in order.
type PatchReader struct {
	records PatchVerifier
	value   value.Value
}

// NewPatchReader returns a reader for the artifact directory root.
func NewPatchReader(root string) *PatchReader {
	return &PatchReader{records: PatchVerifier{Root: root}}
}

// Read returns the value of field, which must have a Patch. The next call may modify that value.
func (r *PatchReader) Read(field engine.SpilledField) (value.Value, error) {
	err := r.records.readRecords(field, func(payload []byte) (err error) {
		if r.records.digest == "" {
			r.value, err = value.ParseStored(payload)
		} else {
			r.value, err = value.ApplyPatch(r.value, payload)
		}
		return err
	})
	return r.value, err
}

// HashValue returns the SHA256 that field would have if it were stored whole.
func (r *PatchReader) HashValue(field engine.SpilledField) (string, error) {
	if field.Patch == nil {
		return field.SHA256, nil
	}
	v, err := r.Read(field)
	return hashBytes(value.AppendStored(make([]byte, 0, field.Size), v)), err
}

// Materialize writes the whole value of each patched field of result to its Path. It skips a field whose log is
// missing or modified, so that the run can still be shown.
func (r *PatchReader) Materialize(result *engine.Result) error {
	for _, field := range result.PatchedFields() {
		if info, err := os.Stat(host.Resolve(r.records.Root, field.Path)); err == nil && info.Size() == field.Size {
			continue
		}
		if v, err := r.Read(field); err == nil {
			stream := engine.Stream{Artifact: field.Artifact, Head: value.AppendStored(make([]byte, 0, field.Size), v)}
			if err := WriteInline(r.records.Root, &stream); err != nil {
				return err
			}
		}
	}
	return nil
}
