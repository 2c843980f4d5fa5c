package taint

import (
	"runtime"
	"strings"
	"testing"

	"go.starlark.net/starlark"
)

func TestMarksAreDiscardedWithTheirString(t *testing.T) {
	retained := MarkInput("retained text").(starlark.String)
	for range 5000 {
		MarkInput("garbage; text")
	}
	runtime.GC()
	for range 20000 {
		if allocated := strings.Repeat("a b ", 8); GetLevel(starlark.String(allocated)) != None {
			t.Fatal("a new string in reused memory is tainted")
		}
	}
	if level := GetLevel(retained); level != Untrusted {
		t.Errorf("the retained string has level %d, expected %d", level, Untrusted)
	}
}
