package transfer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// fileTree synchronizes a machine's directory with a run's cluster.Tree. This
// file downloads; tree_commit.go uploads. It is safe for concurrent use.
type fileTree struct {
	store     cluster.Tree
	directory flowDirectory
	// uploadRoots are the paths of flow(files=). An uploaded entry outside them is from an earlier execution.
	uploadRoots []string
	// addSecret and notify may be nil.
	addSecret, notify func(string)
	// pathLocks maps a client path to a *sync.Mutex, so that parallel steps download a file once.
	pathLocks sync.Map

	mu sync.Mutex
	// entries contains the latest version of each client path, as of journalLength changes.
	entries       map[string]treeEntry
	journalLength int64
	// storedDigests lists the blobs that the journal refers to.
	storedDigests map[string]bool
	// downloads lists the periods in which outputs were written to the flow's directory.
	downloads []engine.Interval
	// synced contains the content that was last downloaded to, or uploaded from, each client path.
	synced map[string]cluster.Content
}

type treeEntry struct {
	cluster.TreeEntry
	shared, uploaded bool
}

func newFileTree(store cluster.Tree, directory flowDirectory, uploadRoots []string) *fileTree {
	return &fileTree{
		store: store, directory: directory, uploadRoots: uploadRoots,
		entries: map[string]treeEntry{}, storedDigests: map[string]bool{}, synced: map[string]cluster.Content{},
	}
}

// refresh reads the changes that were appended since the last call.
func (t *fileTree) refresh(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.refreshLocked(ctx)
}

func (t *fileTree) refreshLocked(ctx context.Context) error {
	for {
		change, err := t.store.ReadChange(ctx, t.journalLength)
		if err != nil {
			return host.IgnoreNotExist(err)
		}
		t.applyChange(change)
	}
}

func (t *fileTree) applyChange(change cluster.TreeChange) {
	if t.journalLength++; !change.DownloadStart.IsZero() {
		t.downloads = append(t.downloads, engine.Interval{Start: change.DownloadStart, End: change.DownloadEnd})
	}
	for _, entry := range change.Entries {
		t.storedDigests[entry.SHA256] = true
		if change.Uploaded && !host.IsWithin(entry.Path, t.uploadRoots...) {
			delete(t.entries, entry.Path)
		} else {
			t.entries[entry.Path] = treeEntry{entry, change.Shared, change.Uploaded}
		}
	}
	for _, secret := range change.Secrets {
		if t.addSecret != nil {
			t.addSecret(string(secret))
		}
	}
}

// listEntries returns the entries at or below any of roots, deleted ones included, sorted by path.
func (t *fileTree) listEntries(roots ...string) (entries []treeEntry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if entry := t.entries[roots[0]]; len(roots) == 1 && entry.SHA256 != "" {
		return []treeEntry{entry}
	}
	for path, entry := range t.entries {
		if host.IsWithin(path, roots...) {
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b treeEntry) int { return strings.Compare(a.Path, b.Path) })
	return entries
}

// contains reports whether the tree has a file, directory or link at clientPath.
func (t *fileTree) contains(clientPath string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.entries[clientPath].Exists()
}

// invalidate makes the next download of clientPath check its content again.
func (t *fileTree) invalidate(clientPath string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.synced, clientPath)
}

// downloadEntries updates this machine's files to entries, which are sorted by path.
func (t *fileTree) downloadEntries(ctx context.Context, entries []treeEntry) error {
	start, isShared := time.Now(), t.directory.kind == sharedDirectory
	if isShared {
		entries = slices.DeleteFunc(entries, func(entry treeEntry) bool { return entry.shared })
	}
	var deletionErr error
	for _, entry := range slices.Backward(entries) {
		if !entry.Exists() {
			deletionErr = errors.Join(deletionErr, t.installEntry(ctx, entry))
		}
	}
	var group errgroup.Group
	group.SetLimit(cluster.MaxParallelTransfers)
	for _, entry := range entries {
		if entry.Exists() {
			group.Go(func() error { return t.installEntry(ctx, entry) })
		}
	}
	if err := errors.Join(deletionErr, group.Wait()); err != nil || !isShared {
		return err
	}
	return t.markShared(ctx, entries, start)
}

// markShared records that the flow's directory has these versions, so that later edits there are kept.
func (t *fileTree) markShared(ctx context.Context, entries []treeEntry, downloadStart time.Time) error {
	change := cluster.TreeChange{Shared: true, DownloadStart: downloadStart, DownloadEnd: time.Now()}
	return t.appendChange(ctx, change, func() (current []cluster.TreeEntry, _ error) {
		for _, entry := range entries {
			if t.entries[entry.Path] == entry {
				current = append(current, entry.TreeEntry)
			}
		}
		return current, nil
	})
}

// installEntry skips a version that it has installed before, as a step may have modified the file since.
func (t *fileTree) installEntry(ctx context.Context, entry treeEntry) error {
	lock, _ := t.pathLocks.LoadOrStore(entry.Path, &sync.Mutex{})
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	t.mu.Lock()
	entry = t.entries[entry.Path] // a parallel step may have committed a newer version
	synced, wasSynced := t.synced[entry.Path]
	t.mu.Unlock()
	if entry.Path == "" || wasSynced && synced == entry.Content {
		return nil
	}
	path := t.directory.toLocal(entry.Path)
	version, err := statVersion(path, entry.Directory)
	if err != nil {
		return err
	}
	actual, err := readContent(path, version)
	if err == nil && actual != entry.Content {
		err = t.replaceContent(ctx, entry, actual)
	}
	if err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.synced[entry.Path] = entry.Content
	}
	return err
}

func (t *fileTree) replaceContent(ctx context.Context, entry treeEntry, actual cluster.Content) error {
	path := t.directory.toLocal(entry.Path)
	if t.directory.kind == replicaDirectory && entry.uploaded && actual.Exists() {
		return newReplicaError(path)
	}
	if t.directory.kind == sharedDirectory && actual.SHA256 != "" {
		if err := t.backUpFile(ctx, path, actual.SHA256); err != nil {
			return err
		}
	}
	if actual.Exists() && (actual.SHA256 == "" || entry.SHA256 == "") {
		// A directory is kept if it contains files that are not in the tree.
		if err := os.Remove(path); err != nil && (entry.Exists() || !actual.Directory) {
			return err
		}
	}
	if !entry.Exists() {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	switch {
	case entry.Directory:
		return os.MkdirAll(path, 0o777)
	case entry.LinkTarget != "":
		return os.Symlink(entry.LinkTarget, path)
	}
	return t.downloadFile(ctx, entry, path)
}

func newReplicaError(path string) error {
	return fmt.Errorf("%s on this worker differs from the client's; update the worker's copy of the flow's directory, or remove that copy", path)
}

func (t *fileTree) downloadFile(ctx context.Context, entry treeEntry, path string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // a step would have written through the link
	}
	if err := t.store.Blobs().Download(ctx, entry.SHA256, path); err != nil {
		return err
	}
	err := errors.Join(os.Chtimes(path, time.Time{}, time.Unix(0, entry.Modified)), os.Chmod(path, entry.Permissions.Perm()))
	if err != nil || t.directory.kind != sharedDirectory {
		return err
	}
	return host.Sync(path, filepath.Dir(path))
}

// backUpFile uploads a file of the flow's directory before a remote step's output replaces it. That
// step did not read the file, and might have appended to it in a local run.
func (t *fileTree) backUpFile(ctx context.Context, path, digest string) error {
	t.mu.Lock()
	isStored := t.storedDigests[digest]
	t.mu.Unlock()
	if isStored {
		return nil
	}
	if err := t.store.Blobs().Upload(ctx, digest, path); err != nil {
		return err
	}
	if t.notify != nil {
		t.notify(fmt.Sprintf("Replacing %s. Its previous content is in %s.", path, t.store.Blobs().Location(digest)))
	}
	return nil
}
