package main

import (
	"os"
	"testing"
)

// longSoak is true if RUFLO_SOAK is set, which selects the long version of each TestSoak… test.
var longSoak = os.Getenv("RUFLO_SOAK") != ""

func selectSoakSize(quick, long int) int {
	if longSoak {
		return long
	}
	return quick
}

// newSoakProject calls newProject, and marks the test as parallel unless longSoak is true.
func newSoakProject(t *testing.T, files map[string]string) project {
	t.Helper()
	if !longSoak {
		t.Parallel()
	}
	return newProject(t, files)
}
