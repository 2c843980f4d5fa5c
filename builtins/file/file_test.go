package file

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

type args = actiontest.Args

// startRun starts a run of the action name in a directory with a small file tree.
func startRun(t *testing.T, name string) *actiontest.Run {
	actions := Actions()
	run := actiontest.New(t, actions[slices.IndexFunc(actions, func(d *action.Definition) bool { return d.Name == name })])
	run.WriteFile("a.txt", "a", 0o640)
	run.WriteFile("tree/run.sh", "run", 0o751)
	run.WriteFile("tree/deep/a.txt", "deep", 0o600)
	run.RequireNoError(os.Symlink("deep/a.txt", run.Path("tree/link")))
	run.RequireNoError(os.Chmod(run.Path("tree/deep"), 0o700))
	run.RequireNoError(os.Chtimes(run.Path("tree/run.sh"), time.Time{}, time.Unix(1e9, 0)))
	return run
}

func statFile(run *actiontest.Run, name string) os.FileInfo {
	info, err := os.Lstat(run.Path(name))
	run.RequireNoError(err)
	return info
}

func expectTree(t *testing.T, run *actiontest.Run, root string) {
	t.Helper()
	entries, _ := os.ReadDir(run.Path(root))
	script := statFile(run, root+"/run.sh")
	if len(entries) != 3 || script.Mode() != 0o751 || script.ModTime().Unix() != 1e9 || statFile(run, root+"/deep").Mode().Perm() != 0o700 ||
		statFile(run, root+"/link").Mode()&os.ModeSymlink == 0 || run.ReadFile(root+"/link") != "deep" {
		t.Errorf("%s differs from the source tree: %v", root, entries)
	}
}

func expectPaths(t *testing.T, result actiontest.Result, expected ...string) {
	t.Helper()
	if got := result.Fields.Get("paths").(value.List); !slices.Equal(got, value.Strings(expected)) {
		t.Errorf("paths are %v, expected %v", got, expected)
	}
}

func TestCopy(t *testing.T) {
	run := startRun(t, "file.copy")
	for range 2 {
		expectPaths(t, run.ExpectSuccess(args{"src": "tree", "dst": "x/y/copy"}), run.Path("x/y/copy"))
		expectTree(t, run, "x/y/copy")
	}
	expectPaths(t, run.ExpectSuccess(args{"src": []string{"tree", "a.txt"}, "dst": "both"}), run.Path("both/tree"), run.Path("both/a.txt"))
	expectPaths(t, run.ExpectSuccess(args{"src": "a.txt", "dst": "new/"}), run.Path("new/a.txt"))
	expectPaths(t, run.ExpectSuccess(args{"src": "a.txt", "dst": "x"}), run.Path("x/a.txt"))
	expectPaths(t, run.ExpectSuccess(args{"src": []string{}, "dst": "x"}))

	run.RequireNoError(syscall.Mkfifo(run.Path("pipe"), 0o600))
	run.RequireNoError(os.Symlink("tree", run.Path("alias")))
	run.ExpectFailure(args{"src": "pipe", "dst": "x"}, "cannot be copied")
	run.ExpectFailure(args{"src": "a.txt", "dst": "pipe"}, "will not be replaced")
	run.ExpectFailure(args{"src": "*.txt", "dst": "x"}, "file.glob()")
	run.ExpectFailure(args{"src": "a.txt", "dst": "."}, "the same file")
	run.ExpectFailure(args{"src": "tree", "dst": "alias/deep/again"}, "inside itself")
	run.ExpectFailure(args{"src": "a.txt", "dst": "a.txt/b"}, "where a directory is expected")
	run.ExpectFailure(args{"src": "a.txt", "dst": "~/a.txt"}, `env("HOME")`)
	run.ExpectFailure(args{"src": []string{"a.txt", "tree/deep/a.txt"}, "dst": "clash"}, "would both become")
	if run.Exists("clash") {
		t.Error("a rejected copy created its target")
	}
}

func TestMove(t *testing.T) {
	run := startRun(t, "file.move")
	run.WriteFile("merged/deep/a.txt", "old", 0o644)
	run.RequireNoError(os.Chmod(run.Path("merged/deep"), 0o700))
	// The second iteration simulates a retry after a crash.
	for range 2 {
		expectPaths(t, run.ExpectSuccess(args{"src": "tree", "dst": "merged"}), run.Path("merged"))
	}
	expectTree(t, run, "merged")
	for range 2 {
		expectPaths(t, run.ExpectSuccess(args{"src": "a.txt", "dst": "merged"}), run.Path("merged/a.txt"))
	}
	for range 2 {
		run.ExpectFailure(args{"src": "never", "dst": "merged/a.txt"}, "does not exist")
	}
	run.ExpectFailure(args{"src": "merged/link", "dst": "merged/deep/a.txt"}, "the same file")
	run.ExpectFailure(args{"src": "merged/deep", "dst": "merged/a.txt"}, "different file type")
	if run.Exists("tree") || run.Exists("a.txt") {
		t.Error("a source path still exists")
	}
}

func TestMoveToAnotherFileSystem(t *testing.T) {
	run := startRun(t, "file.move")
	other, err := os.MkdirTemp("/dev/shm", "ruflo")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("no second file system:", err)
	}
	run.RequireNoError(err)
	t.Cleanup(func() { run.RequireNoError(os.RemoveAll(other)) })
	run.ExpectSuccess(args{"src": []string{"tree", "a.txt"}, "dst": other})
	expectTree(t, run, other+"/tree")
	if run.Exists("tree") || run.Exists("a.txt") || run.ReadFile(other+"/a.txt") != "a" {
		t.Error("the sources were not moved")
	}
}

func TestDelete(t *testing.T) {
	home := filepath.Join(t.TempDir(), "users", "me")
	t.Setenv("HOME", home)
	run := startRun(t, "file.delete")
	run.WriteFile(home+"/kept", "", 0o644)
	run.RequireNoError(os.Symlink(filepath.Dir(home), run.Path("users")))
	for path, expected := range map[string]string{
		"": "empty path", ".": "the flow's directory", "tree/../..": "cannot remove", "*.txt": "file.glob()",
		home + "/": "the home directory", filepath.Dir(home): "the home directory", "users/me": "the home directory",
	} {
		run.ExpectFailure(args{"path": path}, expected)
		run.ExpectFailure(args{"path": []string{"a.txt", path}}, expected)
	}
	expectPaths(t, run.ExpectSuccess(args{"path": []string{"tree", "gone[1]", "users/"}}), run.Path("tree"), run.Path("users"))
	if run.Exists("tree") || !run.Exists("a.txt") || !run.Exists(home+"/kept") {
		t.Error("the deleted paths differ from the path argument")
	}
}

func TestRemovalRejectsWhatRmRejects(t *testing.T) {
	for name, argument := range map[string]string{"file.delete": "path", "file.move": "src"} {
		run := startRun(t, name)
		run.RequireNoError(os.Symlink("tree/deep", run.Path("shortcut")))
		for path, expected := range map[string]string{
			"tree/.": `last segment is "."`, "tree/./": `last segment is "."`, "tree/deep/..": `last segment is ".."`,
			"a.txt/": "not a directory", "missing/../tree": `".." follows`, "shortcut/../a.txt": `".." follows`, "shortcut/../run.sh": `".." follows`,
		} {
			run.ExpectFailure(args{argument: path, "dst": "moved"}, expected)
		}
		expectTree(t, run, "tree")
		run.ExpectSuccess(args{argument: "./tree/../a.txt", "dst": "moved"})
		if run.Exists("a.txt") {
			t.Errorf("%s did not remove a.txt", name)
		}
	}
}

func TestRootIsProtected(t *testing.T) {
	for _, path := range []string{"/", "//", "/usr/.."} {
		if checkUnprotected(path, []protectedDirectory{{t.TempDir(), "anything"}}) == nil {
			t.Errorf("removing %s is allowed", path)
		}
	}
}

func TestWrite(t *testing.T) {
	run := startRun(t, "file.write")
	run.ExpectSuccess(args{"path": "new/data.json", "content": args{"n": 1}})
	run.ExpectSuccess(args{"path": "tree/link", "content": value.Bytes("\xff\r\n")})
	if run.ReadFile("new/data.json") != `{"n":1}` || run.ReadFile("tree/deep/a.txt") != "\xff\r\n" || statFile(run, "tree/deep/a.txt").Mode() != 0o600 {
		t.Error("wrong content or mode")
	}
	run.ExpectFailure(args{"path": "tree", "content": ""}, "is a directory")
	run.ExpectFailure(args{"path": "out/", "content": ""}, "names a directory")
}

func TestRead(t *testing.T) {
	run := startRun(t, "file.read")
	run.ExpectOutput(args{"path": []string{"a.txt", "tree/link"}}, "adeep")
	run.ExpectFailure(args{"path": "tree"}, "is not a file")
	run.ExpectFailure(args{"path": "b.txt"}, "b.txt does not exist")
}

func TestGlob(t *testing.T) {
	run := startRun(t, "file.glob")
	expectPaths(t, run.ExpectSuccess(args{"pattern": "**/*.txt"}), "a.txt", "tree/deep/a.txt")
	expectPaths(t, run.ExpectSuccess(args{"pattern": "missing/*"}))
	expectPaths(t, run.ExpectSuccess(args{"pattern": "*/"}), "tree")
	expectPaths(t, run.ExpectSuccess(args{"pattern": "tree/**/"}), "tree", "tree/deep")
	expectPaths(t, run.ExpectSuccess(args{"pattern": "tree/deep/"}), "tree/deep")
	expectPaths(t, run.ExpectSuccess(args{"pattern": "./"}), ".")
	expectPaths(t, run.ExpectSuccess(args{"pattern": "a.txt/"}))
	expectPaths(t, run.ExpectSuccess(args{"pattern": "[a"}))
	run.ExpectFailure(args{"pattern": "[[:unknown:]]"}, "cannot expand")
}

func TestReadEndsTheLastRowOfEachFile(t *testing.T) {
	run := startRun(t, "file.read")
	for name, content := range map[string]string{"a.csv": "id\n1", "b.csv": "2\r\n", "empty.csv": ""} {
		run.WriteFile(name, content, 0o644)
	}
	run.ExpectOutput(args{"path": []string{"empty.csv", "a.csv", "b.csv", "a.csv"}}, "id\n1\n2\r\nid\n1")
	run.ExpectOutput(args{"path": []string{"a.txt", "a.txt"}}, "aa")
}
