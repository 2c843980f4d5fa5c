// Package format converts between engine values and text in the formats YAML,
// TOML and XML. A conversion either keeps the data or returns an error with its
// position. Errors may quote a key but never a value, which may be a secret.
package format

import (
	"fmt"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/value"
)

var errTooDeep = fmt.Errorf("the nesting depth exceeds %d, the limit for a value", value.MaxValueDepth)

func newPositionError(formatName string, line, column int, cause error) error {
	return fmt.Errorf("invalid %s at line %d, column %d: %w", formatName, line, column, cause)
}

func trimBOM(text string) string { return strings.TrimPrefix(text, "\ufeff") }
