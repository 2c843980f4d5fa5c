package cluster

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"time"

	"github.com/ruflo-engine/ruflo/store/blob"
)

// Tree stores the files of a flow's directory that a run and its subflows
// transfer: their content by SHA-256, and an append-only journal of changes.
type Tree struct {
	archive Archive
	key     string
}

// TreeChange is one record of the journal.
type TreeChange struct {
	Entries []TreeEntry `json:"entries"`
	// Shared is true if the flow's directory itself has these versions, and not only a worker's copy.
	Shared bool `json:"shared,omitzero"`
	// Uploaded is true if the entries come from flow(files=) and not from a step.
	Uploaded bool `json:"uploaded,omitzero"`
	// DownloadStart and DownloadEnd are when the entries were written to the flow's directory, if no step did that.
	DownloadStart time.Time `json:"download_start,omitzero"`
	DownloadEnd   time.Time `json:"download_end,omitzero"`
	// Secrets are the secret values that the files contain, which readers must mask.
	Secrets [][]byte `json:"secrets,omitzero"`
}

type TreeEntry struct {
	// Path is absolute on the machine that started the run.
	Path string `json:"path"`
	Content
	Permissions fs.FileMode `json:"permissions,omitzero"`
	// Modified is in Unix nanoseconds.
	Modified int64 `json:"modified,omitzero"`
}

// Content identifies what is at a path. Its zero value means that the path does not exist.
type Content struct {
	SHA256     string `json:"sha256,omitzero"`
	Executable bool   `json:"executable,omitzero"`
	LinkTarget string `json:"link_target,omitzero"`
	Directory  bool   `json:"directory,omitzero"`
}

// Exists reports whether c is a file, a symbolic link or a directory.
func (c Content) Exists() bool { return c != Content{} }

// Tree returns the tree of the run that started from origin, or of its root run.
func (a Archive) Tree(run string, origin Origin) Tree {
	// Two starts can race for one id, but never have the same ArtifactDir.
	return Tree{a, runKey(cmp.Or(origin.RootRun, run), "trees", path.Base(origin.ArtifactDir))}
}

// HasTree reports whether a root run has stored any files in its tree.
func (a Archive) HasTree(ctx context.Context, run string) (bool, error) {
	names, err := a.List(ctx, runKey(run, "trees"))
	return len(names) > 0, err
}

func (t Tree) changeKey(index int64) string { return path.Join(t.key, "journal", formatOrdinal(index)) }

// ReadChange returns the change at index, or fs.ErrNotExist at the end of the journal.
func (t Tree) ReadChange(ctx context.Context, index int64) (TreeChange, error) {
	return t.archive.read[TreeChange](ctx, t.changeKey(index))
}

// AppendChange stores the change at index, or returns fs.ErrExist if another writer was first.
func (t Tree) AppendChange(ctx context.Context, index int64, change TreeChange) error {
	return t.archive.write(ctx, t.changeKey(index), change, true)
}

// Blobs returns the store of the tree's file content.
func (t Tree) Blobs() Blobs { return Blobs{t.archive, path.Join(t.key, "blobs")} }

// Blobs stores files by their SHA-256.
type Blobs struct {
	archive Archive
	key     string
}

// Upload stores the file at source, whose SHA-256 is digest.
func (b Blobs) Upload(ctx context.Context, digest, source string) error {
	return blob.Upload(ctx, b.archive, path.Join(b.key, digest), source)
}

// Download replaces target atomically, and only if the content has the SHA-256 digest.
func (b Blobs) Download(ctx context.Context, digest, target string) error {
	return blob.Download(ctx, b.archive, path.Join(b.key, digest), digest, target)
}

// Location returns the path or URL of a blob, for messages.
func (b Blobs) Location(digest string) string {
	return b.archive.String() + "/" + path.Join(b.key, digest)
}
