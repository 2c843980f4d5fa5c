package artifact

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// WriteInline writes an inline stream to its file, unless the file already has that content.
func WriteInline(root string, stream *engine.Stream) error {
	path := host.Resolve(root, stream.Path)
	if info, err := os.Stat(path); err == nil && info.Size() == int64(len(stream.Head)) {
		if content, err := os.ReadFile(path); err == nil && bytes.Equal(content, stream.Head) {
			return nil
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// The file is replaced atomically, because another step may be reading it.
	file, err := host.CreatePending(path+"."+GenerateName(), path, selectFileMode(stream.Path))
	if err != nil {
		return err
	}
	defer file.Discard()
	if _, err := file.Write(stream.Head); err != nil {
		return err
	}
	return file.Rename()
}

// Materialize writes the files of result's inline streams, and restores the original names of its aliased artifacts.
func Materialize(artifactDir string, result *engine.Result) error {
	if result == nil {
		return nil
	}
	for _, stream := range []*engine.Stream{result.Output, result.Stderr} {
		if stream != nil && stream.Inline && stream.Path != "" {
			if err := WriteInline(artifactDir, stream); err != nil {
				return err
			}
		}
	}
	return RestoreNames(artifactDir, result)
}

// RelocateResult returns a copy of result whose paths are resolved against dir.
func RelocateResult(dir string, result *engine.Result) *engine.Result {
	if result == nil {
		return &engine.Result{}
	}
	relocated := *result
	relocated.Spilled, relocated.Artifacts = slices.Clone(result.Spilled), slices.Clone(result.Artifacts)
	paths := []*string{&relocated.Dir}
	for _, stream := range []**engine.Stream{&relocated.Output, &relocated.Stderr} {
		if *stream != nil {
			clone := **stream
			*stream, paths = &clone, append(paths, &clone.Path)
		}
	}
	for i := range relocated.Spilled {
		field := &relocated.Spilled[i]
		if paths = append(paths, &field.Path); field.Patch != nil {
			field.Patch = new(*field.Patch)
			paths = append(paths, &field.Patch.Log)
		}
	}
	for i := range relocated.Artifacts {
		paths = append(paths, &relocated.Artifacts[i].Path)
	}
	for _, path := range paths {
		if *path != "" {
			*path = host.Resolve(dir, *path)
		}
	}
	return &relocated
}

// ReadStream returns a stream's bytes, decoded from its Charset if it has one.
func (d *Directory) ReadStream(stream *engine.Stream) ([]byte, error) {
	if stream.Inline {
		return stream.Head, nil
	}
	if err := CheckFile(d.Root, stream.Artifact); err != nil {
		return nil, err
	}
	content, err := os.ReadFile(d.Resolve(stream.Path))
	if err != nil || stream.Charset == "" {
		return content, err
	}
	return DecodeCharset(content, stream.Charset)
}

// findEncoding returns nil for a charset that has no decoder.
func findEncoding(charset string) encoding.Encoding {
	found, err := htmlindex.Get(charset)
	if err != nil || found == encoding.Replacement {
		return nil
	}
	return found
}

// DecodeCharset converts content from charset to UTF-8. A byte order mark
// overrides charset. If the conversion loses data, it returns an error together
// with an approximation for display.
func DecodeCharset(content []byte, charset string) ([]byte, error) {
	source := findEncoding(charset)
	if source == nil {
		if !utf8.Valid(content) {
			return content, fmt.Errorf("the declared charset %q is not supported; .output_file has the exact bytes", charset)
		}
		return content, nil
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(source.NewDecoder()), content)
	if err == nil && bytes.ContainsRune(decoded, utf8.RuneError) {
		// Decoders substitute U+FFFD for invalid input, but the text may also contain it.
		if encoded, _ := source.NewEncoder().Bytes(decoded); !bytes.HasSuffix(content, decoded) && (encoded == nil || !bytes.HasSuffix(content, encoded)) {
			err = fmt.Errorf("the content is not valid in its declared charset %q; .output_file has the exact bytes", charset)
		}
	}
	return decoded, err
}

func IsUTF8(charset string) bool { return charset == "" || findEncoding(charset) == unicode.UTF8 }
