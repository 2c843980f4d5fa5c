package worker

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/engine/temporal/transfer"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// publisher makes the results of a session available to other workers.
type publisher struct{ *mirror }

// publishResult uploads the files and the metadata of result to the archive.
func (r publisher) publishResult(task engine.Task, result *engine.Result) (err error) {
	switch {
	case result == nil:
		return nil
	case result.Redacted:
		return r.sensitive.registerResult(task.Step, result)
	case result.Output != nil && filepath.IsAbs(result.Output.Path):
		if err := r.importFile(&result.Output.Artifact); err != nil {
			return err
		}
	}
	metadata := r.scanResult(task.Step, result)
	if task.Kind == engine.KindSubflow {
		if metadata.ArtifactRefs, err = r.listChildRefs(engine.ChildRunID(task.Key)); err != nil {
			return err
		}
	}
	if len(metadata.Secrets)+len(metadata.ArtifactRefs)+len(metadata.SpecialEntries) > 0 {
		if err := r.storeMetadata(result, metadata); err != nil {
			return err
		}
	}
	s := r.session
	return s.worker.Archive.Artifacts(s.execution.Run).Upload(s.ctx, r.root, result.Files())
}

// scanResult searches result for secrets and for the paths of steps' files. It sets result.Links.
func (r publisher) scanResult(step string, result *engine.Result) (metadata protocol.ResultMetadata) {
	links, secrets, ownEntries := map[string]bool{}, map[string]bool{}, listEntries(result)
	var externalProducers []cluster.Producer
	metadata.SpecialEntries = r.listSpecialEntries(result)
	for text := range r.iterateContent(result, metadata.SpecialEntries) {
		for entry := range r.findEntries(text) {
			switch producer, known := r.findProducer(entry); {
			case slices.Contains(ownEntries, entry):
				links[step] = true
			case !known:
			case producer.Run == r.session.execution.Run:
				links[producer.Step] = true
			default:
				externalProducers = append(externalProducers, producer)
			}
		}
		for _, secret := range r.session.runner.SharedMask().FindSecrets(string(text)) {
			secrets[secret] = true
		}
	}
	for secret := range secrets {
		metadata.Secrets = append(metadata.Secrets, []byte(secret))
	}
	result.Links, metadata.ArtifactRefs = slices.Sorted(maps.Keys(links)), r.exportRefs(externalProducers)
	return metadata
}

func (r publisher) storeMetadata(result *engine.Result, metadata protocol.ResultMetadata) error {
	s := r.session
	metadata.Salt = rand.Text()
	payload, err := s.worker.Archive.StorePayload(s.ctx, s.execution.Run, metadata)
	result.SidecarDigest = payload.SHA256
	return err
}

// iterateContent yields the fields, inline streams, link targets and file contents of result.
func (r publisher) iterateContent(result *engine.Result, specialEntries []protocol.SpecialEntry) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		inline := value.AppendStored(nil, result.Fields)
		for _, stream := range []*engine.Stream{result.Output, result.Stderr} {
			if stream != nil && stream.Inline {
				inline = append(append(inline, '\n'), stream.Head...)
			}
		}
		for _, f := range specialEntries {
			if f.Target != "" {
				inline = append(append(inline, '\n'), r.resolveTarget(f)...)
			}
		}
		if !yield(inline) {
			return
		}
		for _, file := range result.Files() {
			if !transfer.VisitChunks(host.Resolve(r.root, file.Path), file.Size, yield) {
				return
			}
		}
	}
}

// findEntries returns the entries of the artifact directory whose paths occur in text.
func (r *mirror) findEntries(text []byte) map[string]bool {
	entries := map[string]bool{}
	for _, rest := range bytes.Split(text, []byte(r.root+"/"))[1:] {
		entries[parseEntry(rest)] = true
	}
	return entries
}

// importFile copies an output in the flow's directory, such as that of save_as, into the artifact directory, so that it is uploaded.
func (r publisher) importFile(file *engine.Artifact) error {
	source, err := os.Open(file.Path)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	name := filepath.Join("saved-"+strings.ToLower(rand.Text()[:12]), filepath.Base(file.Path))
	if err := os.Mkdir(filepath.Join(r.root, filepath.Dir(name)), 0o700); err != nil {
		return err
	}
	target, err := os.Create(filepath.Join(r.root, name))
	if err != nil {
		return err
	}
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(target, sum), source)
	*file = engine.Artifact{Path: name, Size: size, SHA256: hex.EncodeToString(sum.Sum(nil))}
	return errors.Join(err, target.Close())
}

// listSpecialEntries lists the symbolic links and empty directories of result. It omits a
// link to a file outside result.Dir, since that file is uploaded instead.
func (r publisher) listSpecialEntries(result *engine.Result) (specialEntries []protocol.SpecialEntry) {
	var visit func(relativePath string)
	visit = func(relativePath string) {
		dir := filepath.Join(result.Dir, relativePath)
		entries, err := os.ReadDir(filepath.Join(r.root, dir)) // the executor has already reported an error
		if err == nil && len(entries) == 0 && relativePath != "" {
			specialEntries = append(specialEntries, protocol.SpecialEntry{Path: dir})
		}
		for _, entry := range entries {
			name := filepath.Join(dir, entry.Name())
			if entry.IsDir() {
				visit(filepath.Join(relativePath, entry.Name()))
			} else if entry.Type()&fs.ModeSymlink != 0 {
				target, _ := os.Readlink(filepath.Join(r.root, name))
				info, err := os.Stat(filepath.Join(r.root, name))
				link := protocol.SpecialEntry{Path: name, Target: target}
				if strings.HasPrefix(r.resolveTarget(link), filepath.Join(r.root, result.Dir)+"/") || err != nil || info.IsDir() {
					specialEntries = append(specialEntries, link)
				}
			}
		}
	}
	if result.Dir != "" {
		visit("")
	}
	return specialEntries
}

// resolveTarget returns the absolute path that link points to.
func (r publisher) resolveTarget(link protocol.SpecialEntry) string {
	return host.Resolve(filepath.Dir(filepath.Join(r.root, link.Path)), link.Target)
}
