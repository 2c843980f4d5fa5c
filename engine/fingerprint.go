package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// Fingerprint identifies a step's action, for resume and for the cache. It has one line for each labelled part, such as
// "argument url" or "function clean", so that a difference can be reported by label.
type Fingerprint string

// Digest returns a truncated SHA-256 hash of content.
func Digest(content []byte) string {
	return string(appendDigest(make([]byte, 0, 2*digestBytes), content))
}

const digestBytes = 10

func appendDigest(out, content []byte) []byte {
	sum := sha256.Sum256(content)
	return hex.AppendEncode(out, sum[:digestBytes])
}

// FingerprintPart returns the fingerprint line for label and content. Concatenate parts with +.
func FingerprintPart(label string, content []byte) Fingerprint {
	line := append(append(make([]byte, 0, 128), strings.ReplaceAll(label, "\n", " ")...), '=')
	return Fingerprint(append(appendDigest(line, content), '\n'))
}

// ValueFingerprintPart returns the fingerprint line for label and the stored form of v.
func ValueFingerprintPart(label string, v value.Value) Fingerprint {
	return FingerprintPart(label, value.AppendStored(make([]byte, 0, 128), v))
}

// DescribeChange describes the parts that differ between f and old, such as "argument url changed".
func (f Fingerprint) DescribeChange(old Fingerprint) string {
	const maxLabels = 3
	var labels []string
	seen := map[string]bool{}
	for _, pair := range [][2]Fingerprint{{f, old}, {old, f}} {
		other := newSet(slices.Collect(strings.Lines(string(pair[1]))))
		for line := range strings.Lines(string(pair[0])) {
			label, _, _ := strings.CutLast(line, "=")
			if !other[line] && !seen[label] {
				seen[label] = true
				labels = append(labels, label)
			}
		}
	}
	if len(labels) == 0 {
		return "its action changed"
	}
	if len(labels) > maxLabels {
		labels = append(labels[:maxLabels], "more")
	}
	return strings.Join(labels, ", ") + " changed"
}

// WithoutScripts returns f without the content of script files.
func (f Fingerprint) WithoutScripts() Fingerprint { return f.withoutPrefix("file ") }

// Arguments returns the parts of f that describe the action's call: neither script files nor the flow's settings.
func (f Fingerprint) Arguments() Fingerprint { return f.WithoutScripts().withoutPrefix("flow ") }

func (f Fingerprint) withoutPrefix(prefix string) Fingerprint {
	var rest strings.Builder
	for line := range strings.Lines(string(f)) {
		if !strings.HasPrefix(line, prefix) {
			rest.WriteString(line)
		}
	}
	return Fingerprint(rest.String())
}
