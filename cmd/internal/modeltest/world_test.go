package modeltest

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"
)

// world is the state outside ruflo that the actions of a case change.
type world struct {
	dir  string
	rows map[string]row
	// resources has every resource that was acquired, oldest first.
	resources []*resource
	// messages has the ids that the current root run has sent and not revoked.
	messages map[string]bool
}

type row struct{ value, table string }

type resource struct {
	id, key, group, value string
	// runID, stepName and attemptNumber identify the attempt that acquired it.
	runID, stepName string
	attemptNumber   int
	// hook and functionHook are those of the step when it acquired the resource.
	hook         string
	functionHook bool
	released     bool
	// exempt is true if no hook is required to release it.
	exempt bool
}

const missingValue = "<missing>"

func outputFile(key string) string { return key + ".out" }

func (w *world) readRow(key string) string {
	if row, found := w.rows[key]; found {
		return row.value
	}
	return missingValue
}

func (w *world) dropTable(key string) {
	maps.DeleteFunc(w.rows, func(rowKey string, row row) bool { return rowKey == key || row.table == key })
}

func (w *world) acquireResource(acquired resource) string {
	acquired.id = fmt.Sprintf("r%d", len(w.resources)+1)
	w.resources = append(w.resources, &acquired)
	return acquired.id
}

// readResource returns the value of the newest resource of the step key.
func (w *world) readResource(key string) string {
	value := missingValue
	for _, resource := range w.resources {
		if resource.key == key {
			if value = resource.value; resource.released {
				value = missingValue
			}
		}
	}
	return value
}

// releaseResources releases the resource with this id and those in this group. Either may be empty.
func (w *world) releaseResources(id, group string) {
	for _, resource := range w.resources {
		resource.released = resource.released || resource.id == id || resource.group == group
	}
}

func (w *world) readFile(name string) string {
	content, err := os.ReadFile(filepath.Join(w.dir, name))
	if err != nil {
		return missingValue
	}
	return string(content)
}

// writeFile gives the file a new inode and an exact modification time. Actions
// in this process can write twice within one tick of the kernel's file clock.
func (w *world) writeFile(name, content string) error {
	path, now := filepath.Join(w.dir, name), time.Now()
	return errors.Join(os.WriteFile(path+".tmp", []byte(content), 0o644), os.Chtimes(path+".tmp", now, now), os.Rename(path+".tmp", path))
}
