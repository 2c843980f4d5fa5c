package engine

import (
	"fmt"
	"regexp"
	"sync"
)

var safeName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:+@=-]*$`) })

// CheckName returns an error if name is not safe as a file name. kind describes name in the message.
func CheckName(kind, name string) error {
	if len(name) > 128 || !safeName().MatchString(name) {
		return fmt.Errorf("%q cannot be a %s: use up to 128 letters, digits and . _ - : + @ =, starting with a letter or digit", name, kind)
	}
	return nil
}
