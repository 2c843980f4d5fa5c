package transfer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ruflo-engine/ruflo/store/cluster"
)

type commitRequest struct {
	// roots are client paths.
	roots []string
	// uploaded is true for flow(files=), and false for a step's declared outputs.
	uploaded bool
	// findSecrets, unless nil, returns the secrets that a local file contains.
	findSecrets func(path string, size int64) []string
}

// scannedEntry is the state of a local path at the time of the scan.
type scannedEntry struct {
	cluster.TreeEntry
	version fileVersion
	secrets []string
}

// errFileChanged means that a file was written between its scan and its commit.
var errFileChanged = errors.New("the file changed during the upload")

// commit uploads what differs from the tree at or below request.roots, and appends it to the journal.
func (t *fileTree) commit(ctx context.Context, request commitRequest) error {
	const maxAttempts = 5
	for attempt := 1; ; attempt++ {
		if err := t.tryCommit(ctx, request); !errors.Is(err, errFileChanged) || attempt == maxAttempts {
			return err
		}
	}
}

func (t *fileTree) tryCommit(ctx context.Context, request commitRequest) error {
	if err := t.refresh(ctx); err != nil {
		return err
	}
	scanned, err := t.scanRoots(request)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(cluster.MaxParallelTransfers)
	for i := range scanned {
		group.Go(func() error { return t.uploadEntry(ctx, &scanned[i], request) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	change := cluster.TreeChange{Shared: t.directory.kind == sharedDirectory, Uploaded: request.uploaded}
	for _, entry := range scanned {
		for _, secret := range entry.secrets {
			change.Secrets = append(change.Secrets, []byte(secret))
		}
	}
	return t.appendChange(ctx, change, func() ([]cluster.TreeEntry, error) { return t.selectChanges(scanned, request) })
}

// scanRoots lists this machine's paths, and the tree's paths that this machine lacks.
func (t *fileTree) scanRoots(request commitRequest) (scanned []scannedEntry, err error) {
	found := map[string]bool{}
	for _, root := range request.roots {
		err := walkVersions(t.directory.toLocal(root), func(path string, version fileVersion) error {
			path = path[len(t.directory.scratch):]
			if found[path] || request.uploaded && isDotenvFile(path, version) {
				return nil
			}
			entry := cluster.TreeEntry{Path: path, Permissions: version.mode.Perm(), Modified: version.modified}
			found[path], scanned = true, append(scanned, scannedEntry{TreeEntry: entry, version: version})
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, entry := range t.listEntries(request.roots...) {
		if entry.Exists() && !found[entry.Path] {
			scanned = append(scanned, scannedEntry{TreeEntry: cluster.TreeEntry{Path: entry.Path}})
		}
	}
	return scanned, nil
}

func isDotenvFile(path string, version fileVersion) bool {
	matched, _ := filepath.Match(".env.*", filepath.Base(path)) // the pattern is valid
	return !version.mode.IsDir() && (matched || filepath.Base(path) == ".env")
}

// uploadEntry sets entry.Content, and uploads it unless the tree has that blob.
func (t *fileTree) uploadEntry(ctx context.Context, entry *scannedEntry, request commitRequest) (err error) {
	path := t.directory.toLocal(entry.Path)
	if entry.Content, err = readContent(path, entry.version); err == nil && entry.SHA256 != "" {
		t.mu.Lock()
		isStored := t.storedDigests[entry.SHA256]
		t.mu.Unlock()
		if !isStored {
			err = t.store.Blobs().Upload(ctx, entry.SHA256, path)
		}
		if request.findSecrets != nil {
			entry.secrets = request.findSecrets(path, entry.version.size)
		}
	}
	if err != nil && t.hasChanged(*entry) {
		return nil // selectChanges handles it
	}
	return err
}

func (t *fileTree) hasChanged(entry scannedEntry) bool {
	version, _ := statVersion(t.directory.toLocal(entry.Path), entry.version.mode.IsDir()) // an error counts as a change
	return version != entry.version
}

// selectChanges returns the entries that this machine modified. The caller has locked t.mu.
func (t *fileTree) selectChanges(scanned []scannedEntry, request commitRequest) (changes []cluster.TreeEntry, err error) {
	for _, entry := range scanned {
		latest, base := t.entries[entry.Path], t.synced[entry.Path]
		sameDirectory := t.directory.kind == sharedDirectory && latest.shared
		switch {
		case t.hasChanged(entry):
			if request.uploaded || slices.Contains(request.roots, entry.Path) {
				return nil, fmt.Errorf("%s: %w", entry.Path, errFileChanged)
			}
			// A parallel step is writing in the same directory, and commits that file itself.
		case entry.Content == latest.Content:
			t.synced[entry.Path] = entry.Content
		case request.uploaded && latest.Path != "" && !latest.shared:
			// A step's version is more recent, and this machine has not downloaded it.
		case request.uploaded || sameDirectory || base == latest.Content:
			changes = append(changes, entry.TreeEntry)
		case entry.Content != base:
			return nil, fmt.Errorf("%s was also modified by a parallel step on another worker; order the steps with needs=", entry.Path)
		}
	}
	return changes, nil
}

// appendChange appends the entries that selectEntries returns for the latest state of the tree. It
// calls selectEntries with t.mu locked, and again after a write conflict.
func (t *fileTree) appendChange(ctx context.Context, change cluster.TreeChange, selectEntries func() ([]cluster.TreeEntry, error)) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		if change.Entries, err = selectEntries(); err != nil || len(change.Entries) == 0 {
			return err
		}
		if err = t.store.AppendChange(ctx, t.journalLength, change); !errors.Is(err, fs.ErrExist) {
			break
		}
		if err := t.refreshLocked(ctx); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	t.applyChange(change)
	for _, entry := range change.Entries {
		t.synced[entry.Path] = entry.Content
	}
	return nil
}
