package artifact

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/secret"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// Verify returns the files of result that are missing or modified.
func (c *HashCache) Verify(artifactDir, step string, result *engine.Result) []engine.InvalidArtifact {
	if result == nil {
		return nil
	}
	var invalid []engine.InvalidArtifact
	artifacts := result.Files()
	for i, file := range append(artifacts, result.Outputs...) {
		if err := c.verifyFile(artifactDir, file); err != nil {
			invalid = append(invalid, engine.InvalidArtifact{Step: step, Reason: err.Error(), Output: i >= len(artifacts)})
		}
	}
	return invalid
}

// verifyFile compares the content of a file that has an absolute path, such as a declared output, with its record.
// It passes the files in artifactDir to CheckFile, because each run that links to one changes its ctime.
func (c *HashCache) verifyFile(artifactDir string, file engine.Artifact) error {
	if !filepath.IsAbs(file.Path) || file.SHA256 == "" {
		return CheckFile(artifactDir, file)
	}
	info, err := statPath(file.Path)
	if err != nil {
		return fmt.Errorf("%s is missing", file.Path)
	}
	if info.Size == file.Size && info.Mode&unix.S_IFMT == unix.S_IFREG {
		if sum, err := c.getHash(context.Background(), file.Path, newVersion(&info)); err == nil && hex.EncodeToString(sum[:]) == file.SHA256 {
			return nil
		}
	}
	return fmt.Errorf("%s was modified", file.Path)
}

// CheckFile returns an error if file differs from its record. It computes the hash only if the modification time differs.
func CheckFile(root string, file engine.Artifact) error {
	path := host.Resolve(root, file.Path)
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fmt.Errorf("%s is missing", path)
	case info.IsDir() && file.SHA256 == "":
		return nil
	case info.Size() == file.Size && info.ModTime().UnixNano() == file.Modified:
		return nil
	case info.Size() == file.Size:
		if current, err := HashFile(context.Background(), path); err == nil && current.SHA256 == file.SHA256 {
			return nil
		}
	}
	return fmt.Errorf("%s was modified", path)
}

var privatePathPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("/" + regexp.QuoteMeta(PrivateDir) + `/[0-9a-z]+/[^/]+-\d+-[0-9a-z]+`)
})

// PointsToPrivateFiles reports whether result contains a path in PrivateDir, which is removed when the execution ends.
func PointsToPrivateFiles(result *engine.Result) bool {
	return privatePathPattern().Match(value.AppendStored(nil, result.Fields)) || result.Output != nil && privatePathPattern().Match(result.Output.Head)
}

// maxScannedBytes is the maximum size of a file that is scanned for secrets.
const maxScannedBytes = 1 << 20

// RecordSecretFree sets result.SecretFreeDigests. It must run in the process that ran the step, whose mask is complete.
func (d *Directory) RecordSecretFree(result *engine.Result, mask *secret.Mask) {
	scan := func(file engine.Artifact) {
		if file.Size <= maxScannedBytes && d.isSecretFree(file, mask) {
			result.SecretFreeDigests = append(result.SecretFreeDigests, file.SHA256)
		}
	}
	if result.Output != nil && !result.Output.Inline && result.Output.Charset == "" {
		scan(result.Output.Artifact)
	}
	for _, field := range result.Spilled {
		if field.Unavailable == "" {
			scan(field.Artifact)
		}
	}
}

// ReadSecretFree returns the content of file if it is in result.SecretFreeDigests and unmodified.
func ReadSecretFree(artifactDir string, result *engine.Result, file engine.Artifact) (content []byte, isSecretFree bool) {
	if !slices.Contains(result.SecretFreeDigests, file.SHA256) || CheckFile(artifactDir, file) != nil {
		return nil, false
	}
	content, err := os.ReadFile(host.Resolve(artifactDir, file.Path))
	return content, err == nil && fmt.Sprintf("%x", sha256.Sum256(content)) == file.SHA256
}

// maxDigestScanBytes is the total file size above which RecordSecretDigests would noticeably delay a step.
const maxDigestScanBytes = 32 << 20

// RecordSecretDigests sets result.IsScanned and result.SecretDigests, unless the files exceed maxDigestScanBytes.
// It must run in the process that ran the step.
func (d *Directory) RecordSecretDigests(result *engine.Result, mask *secret.Mask) {
	totalBytes := int64(0)
	for _, file := range result.Files() {
		totalBytes += file.Size
	}
	if totalBytes > maxDigestScanBytes && !mask.IsEmpty() {
		return
	}
	scan := func(file engine.Artifact, isEncoded bool) {
		result.IsScanned = true
		if mask.IsEmpty() || !isEncoded && (slices.Contains(result.SecretFreeDigests, file.SHA256) || d.isSecretFree(file, mask)) {
			return
		}
		result.SecretDigests = append(result.SecretDigests, file.SHA256)
	}
	if output := result.Output; output != nil && !output.Inline {
		scan(output.Artifact, output.Charset != "")
	}
	for _, file := range result.Artifacts {
		scan(file, false)
	}
}

// isSecretFree reports whether file is readable and contains nothing that mask replaces.
func (d *Directory) isSecretFree(file engine.Artifact, mask *secret.Mask) bool {
	if file.Size <= maxScannedBytes {
		content, err := os.ReadFile(d.Resolve(file.Path))
		return err == nil && !mask.Contains(string(content))
	}
	content, err := os.Open(d.Resolve(file.Path))
	if err != nil {
		return false
	}
	defer func() { _ = content.Close() }()
	return mask.IsAbsentFrom(content, 0)
}
