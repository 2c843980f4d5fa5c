package executor

import (
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// resultStore reads the values of a run's results, and adds the secrets in them to the mask.
type resultStore struct {
	mask  *secret.Mask
	files *artifact.Directory
	memo  memo[value.Value]
	// documents has the large outputs from which elements were selected, and decodedFiles the engine.Artifact of each
	// that a function has decoded.
	documents    memo[*value.Document]
	decodedFiles sync.Map
	// sensitiveResults maps a step name or a redacted *engine.Result to the unredacted *engine.Result.
	sensitiveResults sync.Map
}

// encodeIfSpilled returns the stored form of v, or nil if v is small enough to store in the result and contains no secret.
func (s *resultStore) encodeIfSpilled(v value.Value) []byte {
	switch v := v.(type) {
	case value.None, value.Bool:
		return nil
	case value.Int:
		if v < 1000 {
			return nil
		}
	}
	if stored := value.AppendStored(make([]byte, 0, 32), v); len(stored) > inlineFieldBytes || s.mask.Contains(string(stored)) {
		return stored
	}
	return nil
}

func (s *resultStore) fitsInline(v value.Value) bool { return s.encodeIfSpilled(v) == nil }

// redactResult stores result in memory, and returns the redacted result to record.
func (s *resultStore) redactResult(step string, result *engine.Result) *engine.Result {
	recorded := &engine.Result{Redacted: true, StateChanges: result.StateChanges}
	s.sensitiveResults.Store(step, result)
	s.sensitiveResults.Store(recorded, result) // a loop's result is that of its last round
	s.MaskResult(result)
	return recorded
}

// SensitiveResult returns the unredacted result for recorded, which Run returned, or nil.
func (s *resultStore) SensitiveResult(recorded *engine.Result) *engine.Result {
	stored, _ := s.sensitiveResults.Load(recorded)
	result, _ := stored.(*engine.Result)
	return result
}

// MaskResult adds the values in a sensitive step's unredacted result to the mask.
func (s *resultStore) MaskResult(result *engine.Result) {
	s.mask.AddValue(action.Args(result.Fields).Get("value"), secret.MinSecretLength)
	if output := result.Output; output != nil && output.Size <= maskMargin {
		if content, err := s.files.ReadStream(output); err == nil {
			s.mask.AddValue(value.String(strings.TrimSpace(string(stripBOM(content)))), secret.MinSecretLength)
			if v, err := parseJSON(content); err == nil {
				s.mask.AddValue(v, secret.MinTokenLength)
			}
		}
	}
}

// reloadSecrets adds the text that is masked in the Head of a short stream to the mask. Only an earlier
// process may have had that secret, such as a rotated one or a sensitive result.
func (s *resultStore) reloadSecrets(stream *engine.Stream) {
	if stream == nil || stream.Inline || stream.Size > engine.InlineBytes {
		return
	}
	content, _ := s.files.ReadStream(stream) // parseStream reports the error
	visibleParts := strings.Split(string(stream.Head), secret.Masked)
	rest := strings.TrimSuffix(strings.TrimPrefix(string(content), visibleParts[0]), visibleParts[len(visibleParts)-1])
	for i := 1; i < len(visibleParts); i++ {
		secretText := rest
		if i < len(visibleParts)-1 {
			secretText, rest, _ = strings.Cut(rest, visibleParts[i])
		}
		s.mask.AddValue(value.String(secretText), secret.MinSecretLength)
	}
}

// maskChildSecrets adds the secrets of a child run to the mask, because the child's files may contain them.
func (s *resultStore) maskChildSecrets(sources []engine.SecretSource) {
	for _, source := range sources {
		environment, _ := secret.ReadEnvironment(source.Dir) // the process environment is usable if .env is invalid
		if secretValue, err := environment.ReadSecret(source.Name); err == nil {
			s.mask.Add(secretValue)
		}
	}
}

// parseStream returns the value of field by calling parse on the content of stream.
func (s *resultStore) parseStream(stream *engine.Stream, field string, parse func([]byte) (value.Value, error)) (value.Value, error) {
	switch {
	case stream == nil:
		return value.None{}, nil
	case stream.Inline:
		return parse(stream.Head)
	case stream.Size > value.MaxValueBytes:
		return nil, errTooLarge
	}
	return s.memo.get(memoKey{stream.Artifact, field}, maxValueMemoBytes, func() (value.Value, error) {
		content, err := s.files.ReadStream(stream)
		if err != nil {
			return nil, err
		}
		return parse(content)
	})
}

func parseText(content []byte) (value.Value, error) {
	return value.String(strings.TrimRight(string(stripBOM(content)), "\r\n")), nil
}

func parseLines(content []byte) (value.Value, error) {
	lines := value.List{}
	for line := range strings.Lines(strings.TrimRight(string(stripBOM(content)), "\r\n")) {
		lines = append(lines, value.String(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")))
	}
	return lines, nil
}

func parseJSON(content []byte) (value.Value, error) { return value.ParseJSON(stripBOM(content)) }

// stripBOM converts content that starts with a byte order mark to UTF-8, and returns other content unchanged.
func stripBOM(content []byte) []byte {
	if len(content) > 2 && content[0] >= 0xEF { // avoids a copy in the common case
		content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content) // invalid input is replaced
	}
	return content
}

// The limits on the total size of the files in a memo. A parsed value takes several times the memory of its file.
const (
	maxValueMemoBytes    = 32 << 20
	maxDocumentMemoBytes = 2 * value.MaxValueBytes
)

// memo is an LRU cache of values parsed from files, for a fan-out whose steps read the same field.
type memo[T any] struct {
	mu      sync.Mutex
	entries []memoEntry[T]
}

type memoKey struct {
	file  engine.Artifact
	field string
}

type memoEntry[T any] struct {
	key  memoKey
	load func() (T, error)
}

func (m *memo[T]) get(key memoKey, maxBytes int64, load func() (T, error)) (T, error) {
	const maxEntries = 8
	m.mu.Lock()
	entry := memoEntry[T]{key, sync.OnceValues(load)}
	if index := slices.IndexFunc(m.entries, func(e memoEntry[T]) bool { return e.key == key }); index >= 0 {
		entry = m.entries[index]
	}
	retained, size := []memoEntry[T]{entry}, key.file.Size
	for _, other := range m.entries {
		if other.key != key && len(retained) < maxEntries && size+other.key.file.Size <= maxBytes {
			retained, size = append(retained, other), size+other.key.file.Size
		}
	}
	m.entries = retained
	m.mu.Unlock()
	return entry.load()
}

// ParseOutputFields returns the .output, .lines and, if content is JSON, .json fields.
func ParseOutputFields(content []byte) value.Dict {
	text, _ := parseText(content)
	lines, _ := parseLines(content)
	fields := value.Dict{{Key: "output", Value: text}, {Key: "lines", Value: lines}}
	if document, err := parseJSON(content); err == nil {
		fields = append(fields, value.Entry{Key: "json", Value: document})
	}
	return fields
}
