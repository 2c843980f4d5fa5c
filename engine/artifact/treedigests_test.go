package artifact

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
)

func TestTreeDigestsDetectChanges(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "shared")
	resolve := func(name string) string { return filepath.Join(dir, name) }
	requireNoError(t, os.MkdirAll(resolve("nested"), 0o700))
	for i := range 50 {
		writeWithOldTime(t, resolve(strconv.Itoa(i)), "old")
	}
	writeWithOldTime(t, resolve("../target"), "old")
	requireNoError(t, os.Link(resolve("1"), resolve("../link")))
	var digests TreeDigests
	defer digests.Close()
	hashes, previous := &HashCache{}, ""
	for _, c := range []struct {
		name    string
		edit    func()
		hasLink bool
	}{
		{name: "no edit", edit: func() {}},
		{name: "same size and mtime", edit: func() { writeWithOldTime(t, resolve("0"), "new") }},
		{name: "hard link outside", edit: func() { writeWithOldTime(t, resolve("../link"), "new") }},
		{name: "nested file", edit: func() { writeWithOldTime(t, resolve("nested/added"), "new") }},
		{name: "rename", edit: func() { requireNoError(t, os.Rename(resolve("2"), resolve("renamed"))) }},
		{name: "removal", edit: func() { requireNoError(t, os.Remove(resolve("3"))) }},
		{name: "symbolic link", edit: func() { requireNoError(t, os.Symlink("../target", resolve("symlink"))) }, hasLink: true},
		{name: "target of the link", edit: func() { writeWithOldTime(t, resolve("../target"), "new") }, hasLink: true},
	} {
		c.edit()
		tree := Tree{FollowLinks: true}
		requireNoError(t, tree.Add(dir))
		description, err := tree.Describe(t.Context(), dir, &HashCache{})
		requireNoError(t, err)
		expected := engine.Digest(description)
		for range 50 {
			if digest, hasFiles, err := digests.GetDigest(t.Context(), dir, hashes); digest != expected || digest == previous || !hasFiles || err != nil {
				t.Fatalf("%s: GetDigest returned %s, %t, %v; expected %s after %s", c.name, digest, hasFiles, err, expected, previous)
			}
		}
		if _, isWatched := digests.findDigest(dir); isWatched != (runtime.GOOS == "linux" && !c.hasLink) {
			t.Errorf("%s: isWatched is %t", c.name, isWatched)
		}
		previous = expected
	}
}
