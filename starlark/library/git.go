package library

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"
)

// repository is a temporary bare repository for one fetch.
type repository struct{ dir string }

// repositoryVariables are set when ruflo runs in a git hook, and would redirect git to the hook's repository.
var repositoryVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_SHALLOW_FILE",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH",
}

func (r repository) newCommand(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "git", append([]string{"--git-dir", r.dir, "-c", "gc.auto=0", "-c", "maintenance.auto=false"}, args...)...)
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(repositoryVariables, name)
	})
	// A multiplexed ssh connection may keep the pipes open after git has exited.
	command.WaitDelay = time.Second
	return command
}

func (r repository) runGit(ctx context.Context, args ...string) (string, error) {
	output, err := r.newCommand(ctx, args...).Output()
	if failure, failed := errors.AsType[*exec.ExitError](err); failed && len(failure.Stderr) > 0 {
		message, _, _ := strings.Cut(string(bytes.TrimSpace(failure.Stderr)), "\n\n")
		return "", errors.New(strings.ReplaceAll(strings.ReplaceAll(message, "fatal: ", ""), "\n", "; "))
	}
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("fetching a library requires the git program, which is not on PATH")
	}
	if errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	return strings.TrimSuffix(string(output), "\n"), err
}

// fetchRevision fetches a tag, branch or commit from url and returns the full commit ID.
func (r repository) fetchRevision(ctx context.Context, url, revision string) (string, error) {
	format, err := r.findObjectFormat(ctx, url)
	if err != nil {
		return "", fmt.Errorf("cannot fetch %s: %w", url, err)
	}
	if _, err := r.runGit(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+format); err != nil {
		return "", err
	}
	fetchedRef := "FETCH_HEAD"
	if _, err := r.runGit(ctx, "fetch", "--quiet", "--depth=1", "--no-tags", "--", url, revision); err != nil {
		// An abbreviated commit ID cannot be fetched, and some servers serve only whole branches.
		if _, err := r.runGit(ctx, "fetch", "--quiet", "--", url, "refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"); err != nil {
			return "", fmt.Errorf("cannot fetch %s: %w", url, err)
		}
		fetchedRef = revision
	}
	commit, err := r.runGit(ctx, "rev-parse", "--quiet", "--verify", fetchedRef+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("%s has no tag, branch or commit %s%s", url, revision, r.formatLatestTags(ctx))
	}
	return commit, nil
}

// findObjectFormat returns the hash algorithm of the repository at url. A
// repository can fetch only from one with the same algorithm.
func (r repository) findObjectFormat(ctx context.Context, url string) (string, error) {
	refs, err := r.runGit(ctx, "ls-remote", "--heads", "--tags", "--", url)
	if id, _, _ := strings.Cut(refs, "\t"); len(id) == 2*sha256.Size {
		return "sha256", err
	}
	return "sha1", err
}

func (r repository) formatLatestTags(ctx context.Context) string {
	tags, _ := r.runGit(ctx, "for-each-ref", "--count=5", "--sort=-version:refname", "--format=%(refname:short)", "refs/tags") // an error only omits the hint
	if tags == "" {
		return ""
	}
	return "; its highest tags are " + strings.ReplaceAll(tags, "\n", ", ")
}

type blob struct{ mode, id, path string }

// listBlobs returns the files of commit, excluding submodules.
func (r repository) listBlobs(ctx context.Context, commit string) (blobs []blob, err error) {
	listing, err := r.runGit(ctx, "ls-tree", "-r", "-z", commit)
	for line := range strings.SplitSeq(listing, "\x00") {
		metadata, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(metadata)
		if len(fields) == 3 && fields[1] == "blob" && !strings.Contains("/"+name, "/"+bytecodeDir+"/") {
			blobs = append(blobs, blob{fields[0], fields[2], name})
		}
	}
	return blobs, err
}

// extractCommit writes the blobs of commit to dir unchanged. A checkout would apply local
// line endings and filters, which would change the hash.
func (r repository) extractCommit(ctx context.Context, commit, dir string) error {
	blobs, err := r.listBlobs(ctx, commit)
	if err != nil {
		return err
	}
	var ids strings.Builder
	for _, b := range blobs {
		ids.WriteString(b.id + "\n")
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	command := r.newCommand(ctx, "cat-file", "--batch=%(objectsize)")
	command.Stdin = strings.NewReader(ids.String())
	contents, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	err = writeBlobs(dir, blobs, bufio.NewReader(contents))
	stop()
	_ = command.Wait() // if git failed, writeBlobs reports a missing blob
	return err
}

func writeBlobs(dir string, blobs []blob, contents *bufio.Reader) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, b := range blobs {
		var size int64
		if _, err = fmt.Fscanln(contents, &size); err == nil {
			err = b.writeFile(root, io.LimitReader(contents, size))
		}
		if err == nil {
			_, err = contents.Discard(len("\n"))
		}
		if err != nil {
			return fmt.Errorf("cannot extract %q: %w", b.path, err)
		}
	}
	return nil
}

func (b blob) writeFile(root *os.Root, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(b.path), 0o755); err != nil {
		return err
	}
	var mode fs.FileMode = 0o444
	switch b.mode {
	case "120000":
		target, err := io.ReadAll(content)
		return errors.Join(err, root.Symlink(string(target), b.path))
	case "100755":
		mode = 0o555
	}
	file, err := root.OpenFile(b.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}
