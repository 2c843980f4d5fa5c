package transfer

import (
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// directoryKind is what a machine has at the path of a flow's directory.
type directoryKind int

const (
	// sharedDirectory is the client's directory itself: the same machine, or a shared mount.
	sharedDirectory directoryKind = iota
	// replicaDirectory is a separate copy, such as a checkout. Commands run in it, but ruflo uses its files only after verifying them.
	replicaDirectory
	// scratchDirectory replaces a directory that the machine lacks.
	scratchDirectory
)

// IdentifyDirectory returns nil if this machine does not have flowFile.
func IdentifyDirectory(flowFile string) *cluster.DirectoryID {
	var directory, file unix.Stat_t
	if unix.Stat(filepath.Dir(flowFile), &directory) != nil || unix.Stat(flowFile, &file) != nil {
		return nil
	}
	return &cluster.DirectoryID{FlowFile: flowFile, Inode: directory.Ino, FlowChanged: file.Ctim.Nano(), Checked: time.Now()}
}

// isSharedDirectory reports whether this machine has the directory that expected
// identifies. A copy cannot preserve an inode number and a change time.
func isSharedDirectory(expected *cluster.DirectoryID) bool {
	actual := IdentifyDirectory(expected.FlowFile)
	return actual != nil && actual.Inode == expected.Inode &&
		(actual.FlowChanged == expected.FlowChanged || actual.FlowChanged > expected.Checked.Add(-clockGranularity).UnixNano())
}

// clockGranularity is how far a file system's timestamps can lag the clock.
const clockGranularity = 20 * time.Millisecond

// classifyDirectory returns the kind of this machine's directory of flowFile.
func classifyDirectory(origin cluster.Origin, flowFile string, trustDirectory bool) directoryKind {
	switch directory := filepath.Dir(flowFile); {
	case !pathExists(directory):
		return scratchDirectory
	case trustDirectory || origin.Directory == nil || isSharedDirectory(origin.Directory):
		return sharedDirectory
	case pathExists(flowFile):
		return replicaDirectory
	}
	return scratchDirectory
}

func pathExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// flowDirectory maps between the client's paths and this machine's.
type flowDirectory struct {
	kind directoryKind
	// roots are the client's directories whose files ruflo transfers or rejects.
	// Any other absolute path is assumed to be the same file on all machines.
	roots []string
	// excluded are the worker's directories for artifacts and scripts, which may be below a root.
	excluded []string
	// scratch is the prefix that turns a client path into a local one, or empty.
	scratch string
}

// listRoots returns the flowDirectory.roots of a flow as the client evaluated it.
func listRoots(flow *engine.Flow, origin cluster.Origin, kind directoryKind) []string {
	roots := []string{filepath.Dir(flow.File)}
	if origin.Directory != nil {
		roots = append(roots, filepath.Dir(origin.Directory.FlowFile))
	}
	// A workdir in another part of the file system is an absolute path like any other.
	if workdir := filepath.Clean(flow.Workdir); host.IsWithin(roots[0], workdir) || kind == scratchDirectory && !pathExists(workdir) {
		roots = append(roots, workdir)
	}
	return roots
}

// toClient returns the client's path for a local path, and whether ruflo manages that file.
func (d flowDirectory) toClient(path string) (clientPath string, managed bool) {
	clean := filepath.Clean(path)
	if d.scratch != "" && host.IsWithin(clean, d.scratch) {
		return filepath.Join("/", clean[len(d.scratch):]), true
	}
	if host.IsWithin(clean, d.excluded...) || !host.IsWithin(clean, d.roots...) {
		return path, false
	}
	return clean, true
}

// toLocal returns this machine's path for a managed client path.
func (d flowDirectory) toLocal(clientPath string) string { return d.scratch + clientPath }
