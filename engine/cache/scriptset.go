package cache

import (
	"slices"
	"strings"
	"sync"

	"github.com/ruflo-engine/ruflo/engine/value"
)

// scriptSet contains the absolute paths that here() returned.
type scriptSet struct {
	mu    sync.RWMutex
	paths map[string]bool
	// lengths are the distinct lengths of paths, ascending.
	lengths []int
}

// AddScripts registers the absolute paths that here() returned.
func (s *scriptSet) AddScripts(paths []string) {
	if len(paths) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paths == nil {
		s.paths = map[string]bool{}
	}
	for _, path := range paths {
		s.paths[path] = true
		if index, found := slices.BinarySearch(s.lengths, len(path)); !found {
			s.lengths = slices.Insert(s.lengths, index, len(path))
		}
	}
}

// findIn returns the paths of s that occur in the strings of v. A path that is
// followed by a slash extends to the end of its word, as in here("bin") + "/job.sh".
func (s *scriptSet) findIn(v value.Value) (found []string) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.paths) == 0 {
		return nil
	}
	value.Walk(v, func(v value.Value) {
		switch v.(type) {
		case value.String, value.Template:
			text, _ := value.Text(v)
			for start := strings.IndexByte(text, '/'); start >= 0; start = strings.IndexByte(text, '/') {
				path := s.matchPrefix(text[start:])
				if text = text[start+max(len(path), 1):]; path != "" {
					found = append(found, path)
				}
			}
		}
	})
	return found
}

func (s *scriptSet) matchPrefix(text string) string {
	for _, length := range slices.Backward(s.lengths) {
		if length > len(text) || !s.paths[text[:length]] {
			continue
		}
		if !strings.HasPrefix(text[length:], "/") {
			return text[:length]
		}
		if end := strings.IndexAny(text[length:], " \t\n'\";|&<>)"); end >= 0 {
			return text[:length+end]
		}
		return text
	}
	return ""
}
