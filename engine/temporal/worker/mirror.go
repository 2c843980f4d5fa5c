package worker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/engine/temporal/transfer"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// mirror is this machine's copy of a run's artifact directory. It downloads files on demand. A run's subflows use the same directory.
type mirror struct {
	*transfer.Workdir
	session *session
	root    string
	// lock is a shared lock on root. The last worker to release it deletes the directory.
	lock      *os.File
	sensitive *sensitiveStore
	// tempDir is the locked directory of this session's scripts and scratch directory. It is
	// outside root, because a path in root is treated as a step's artifact.
	tempDir *os.File
	// downloadLocks maps a path to a *sync.Mutex, so that parallel tasks download a file once.
	downloadLocks sync.Map

	mu sync.Mutex
	// metadata caches the result metadata by digest.
	metadata map[string]protocol.ResultMetadata
	// importedResults contains the referenced results of other runs. producers maps each imported or sensitive entry of root to its step.
	importedResults map[cluster.Producer]*engine.Result
	producers       map[string]cluster.Producer
}

// openMirror also sets flow.Workdir to the directory in which the steps run.
func openMirror(s *session, flow *engine.Flow, plan cluster.ExecutionPlan) (*mirror, error) {
	r := &mirror{
		session: s, root: plan.ArtifactDir,
		metadata: map[string]protocol.ResultMetadata{}, importedResults: map[cluster.Producer]*engine.Result{}, producers: map[string]cluster.Producer{},
	}
	r.sensitive = newSensitiveStore(r)
	var err error
	if r.lock, err = transfer.LockDirectory(r.root); err != nil {
		return nil, fmt.Errorf("%w; RUFLO_SCRATCH, set where the run is started, changes that directory", err)
	}
	if r.tempDir, err = transfer.LockDirectory(transfer.NewTempPath(filepath.Dir(r.root))); err != nil {
		return nil, errors.Join(err, r.close())
	}
	w := s.worker
	r.Workdir, err = transfer.OpenWorkdir(flow, transfer.WorkdirConfig{
		Archive: w.Archive, Plan: plan, Actions: w.Actions, TempDir: r.tempDir.Name(), DotenvDir: w.options.Dir, TrustDirectory: w.options.TrustDirectory,
		AddSecret: func(secret string) { s.runner.SharedMask().Add(secret) }, Notify: w.options.Notify,
	})
	if err != nil {
		return nil, errors.Join(err, r.close())
	}
	go transfer.RemoveStaleDirectories(filepath.Dir(r.root))
	return r, nil
}

func (r *mirror) close() error {
	err := errors.Join(os.RemoveAll(r.sensitive.dir), transfer.RemoveUnlocked(r.lock), r.lock.Close())
	if r.tempDir != nil {
		err = errors.Join(err, transfer.RemoveUnlocked(r.tempDir), r.tempDir.Close())
	}
	return err
}

// Fetch downloads the files that field of result needs, and those whose paths it can contain.
func (r *mirror) Fetch(result *engine.Result, field string) error {
	if _, isInteger := result.Fields.Get(field).(value.Int); isInteger {
		return nil
	}
	run := r.session.execution.Run
	var files []engine.Artifact
	add := func(stream *engine.Stream) {
		if stream != nil && !stream.Inline && (field == "output_file" || stream.Size <= value.MaxValueBytes) {
			files = append(files, stream.Artifact)
		}
	}
	switch field {
	case "output", "lines", "json", "output_file":
		add(result.Output)
	case "stderr":
		add(result.Stderr)
	case "dir":
		files = result.Artifacts
		if err := r.restoreSpecialEntries(run, result); err != nil {
			return err
		}
	}
	for _, spilled := range result.Spilled {
		if spilled.Name == field && spilled.Unavailable == "" {
			files = append(files, spilled.Artifact)
		}
	}
	if err := r.downloadFiles(run, files); err != nil {
		return err
	}
	return r.fetchLinked(run, result, map[cluster.Producer]bool{})
}

// FetchPaths downloads the files whose paths occur in v.
func (r *mirror) FetchPaths(v value.Value) error {
	fetched := map[cluster.Producer]bool{}
	for entry := range r.findEntries(value.AppendStored(nil, v)) {
		if producer, known := r.findProducer(entry); known {
			if err := r.fetchResultFiles(producer, fetched); err != nil {
				return err
			}
		}
	}
	return nil
}

// restoreSpecialEntries creates the symbolic links and empty directories of result.
func (r *mirror) restoreSpecialEntries(run string, result *engine.Result) error {
	metadata, err := r.loadMetadata(run, result)
	if err != nil {
		return err
	}
	return r.createSpecialEntries(metadata.SpecialEntries)
}

func (r *mirror) downloadFiles(run string, files []engine.Artifact) error {
	if len(files) == 0 {
		return nil
	}
	lock, _ := r.downloadLocks.LoadOrStore(files[0].Path, &sync.Mutex{})
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	return r.session.worker.Archive.Artifacts(run).Download(r.session.ctx, r.root, files)
}

// fetchLinked downloads the files of the other steps that result refers to.
func (r *mirror) fetchLinked(run string, result *engine.Result, fetched map[cluster.Producer]bool) error {
	metadata, err := r.loadMetadata(run, result)
	if err != nil {
		return err
	}
	for _, step := range result.Links {
		if err := r.fetchResultFiles(cluster.Producer{Run: run, Step: step}, fetched); err != nil {
			return err
		}
	}
	return r.fetchRefs(metadata.ArtifactRefs, fetched)
}

func (r *mirror) fetchRefs(refs []cluster.ArtifactRef, fetched map[cluster.Producer]bool) error {
	for _, ref := range refs {
		if !ref.OnDemand {
			if err := r.fetchResultFiles(ref.Producer, fetched); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *mirror) fetchResultFiles(producer cluster.Producer, fetched map[cluster.Producer]bool) error {
	result := r.findResult(producer)
	if fetched[producer] || result == nil {
		return nil
	}
	fetched[producer] = true
	if result.Redacted {
		// A result that only contains the path of a sensitive file remains readable after the owner has exited.
		var err error
		if result, err = r.sensitive.fetchResult(producer.Run, result); errors.Is(err, errOwnerExited) {
			return nil
		} else if err != nil {
			return fmt.Errorf("step %q is sensitive, and %w", producer.Step, err)
		}
	}
	return runSequence(
		func() error { return os.MkdirAll(host.Resolve(r.root, result.Dir), 0o700) },
		func() error { return r.restoreSpecialEntries(producer.Run, result) },
		func() error { return r.downloadFiles(producer.Run, result.Files()) },
		func() error { return artifact.Materialize(r.root, result) },
		func() error { return r.fetchLinked(producer.Run, result, fetched) })
}

// loadMetadata reads the metadata of result, if it has any, and registers its secrets and artifact references.
func (r *mirror) loadMetadata(run string, result *engine.Result) (protocol.ResultMetadata, error) {
	r.mu.Lock()
	metadata, known := r.metadata[result.SidecarDigest]
	r.mu.Unlock()
	if known || result.SidecarDigest == "" {
		return metadata, nil
	}
	s := r.session
	metadata, err := cluster.Payload[protocol.ResultMetadata]{SHA256: result.SidecarDigest}.Open(s.ctx, s.worker.Archive, run)
	if err != nil {
		return metadata, err
	}
	r.maskSecrets(metadata.Secrets)
	r.importRefs(metadata.ArtifactRefs)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.metadata[result.SidecarDigest] = metadata
	return metadata, nil
}

func (r *mirror) maskSecrets(secrets [][]byte) {
	for _, secret := range secrets {
		r.session.runner.SharedMask().Add(string(secret))
	}
}

func (r *mirror) importRefs(refs []cluster.ArtifactRef) {
	for _, ref := range refs {
		r.mu.Lock()
		r.importedResults[ref.Producer] = ref.Result
		r.mu.Unlock()
		r.setProducer(ref.Result, ref.Producer)
	}
}

// setProducer records the producer of the files of a result that is not in the run's history.
func (r *mirror) setProducer(result *engine.Result, producer cluster.Producer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, entry := range listEntries(result) {
		r.producers[entry] = producer
	}
}

// findProducer returns the step, of this run or another, that created an entry of the artifact directory.
func (r *mirror) findProducer(entry string) (producer cluster.Producer, known bool) {
	if step := r.session.snapshots.findProducer(entry); step != "" {
		return cluster.Producer{Run: r.session.execution.Run, Step: step}, true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	producer, known = r.producers[entry]
	return producer, known
}

// findResult returns nil if this worker has not received the result of producer.
func (r *mirror) findResult(producer cluster.Producer) *engine.Result {
	if snapshot, known := r.session.snapshots.Snapshot(producer.Step); known && producer.Run == r.session.execution.Run {
		return snapshot.Result
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.importedResults[producer]
}

// exportRefs returns references to the results of producers and, transitively, of their Links.
func (r *mirror) exportRefs(producers []cluster.Producer) (refs []cluster.ArtifactRef) {
	for exported := map[cluster.Producer]bool{}; len(producers) > 0; producers = producers[1:] {
		producer := producers[0]
		if result := r.findResult(producer); result != nil && !exported[producer] {
			exported[producer], refs = true, append(refs, cluster.ArtifactRef{Producer: producer, Result: result})
			for _, step := range result.Links {
				producers = append(producers, cluster.Producer{Run: producer.Run, Step: step})
			}
		}
	}
	return refs
}

// createSpecialEntries must precede the download of the directory's files, which skips existing paths.
func (r *mirror) createSpecialEntries(specialEntries []protocol.SpecialEntry) error {
	for _, f := range specialEntries {
		path := filepath.Join(r.root, f.Path)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if err == nil && f.Target == "" {
			err = os.Mkdir(path, 0o700)
		} else if err == nil {
			err = os.Symlink(f.Target, path)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
