package worker

import (
	"context"
	"crypto/hpke"
	"crypto/rand"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/engine/temporal/transfer"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// A sensitive step's result exists only in the memory of the worker that ran it, its owner. Another worker
// sends the owner a single-use public key, and receives the result encrypted with it. So the data in
// Temporal and the archive cannot be decrypted after that request has ended.

var errOwnerExited = errors.New("the worker that had its result has exited; resume the run to compute it again")

// ownerExitedType is the type of the Temporal application error that represents errOwnerExited.
const ownerExitedType = "OwnerExited"

type sensitiveStore struct {
	publisher
	// dir contains the copies of other workers' files. It is deleted with the session.
	dir string

	mu sync.Mutex
	// results maps a metadata digest to the function that returns the unredacted result.
	results map[string]func() (*engine.Result, error)
}

func newSensitiveStore(r *mirror) *sensitiveStore {
	dir := filepath.Join(r.root, ".session-"+strings.ToLower(rand.Text()[:8]))
	return &sensitiveStore{publisher: publisher{r}, dir: dir, results: map[string]func() (*engine.Result, error){}}
}

// registerResult makes this worker the owner of the unredacted form of recorded.
func (r *sensitiveStore) registerResult(step string, recorded *engine.Result) error {
	result := r.session.runner.SensitiveResult(recorded)
	s := r.session
	metadata := protocol.ResultMetadata{ArtifactRefs: r.scanResult(step, result).ArtifactRefs, Owner: protocol.ResultOwner{Worker: s.worker.name, Execution: s.execution, Step: step}}
	if err := r.storeMetadata(recorded, metadata); err != nil {
		return err
	}
	recorded.Links, result.SidecarDigest = result.Links, recorded.SidecarDigest
	r.setProducer(result, cluster.Producer{Run: s.execution.Run, Step: step})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.results[recorded.SidecarDigest] = func() (*engine.Result, error) { return result, nil }
	return nil
}

func (r *mirror) FetchSensitive(recorded *engine.Result) (*engine.Result, error) {
	return r.sensitive.fetchResult(r.session.execution.Run, recorded)
}

// fetchResult sends one request to the owner, regardless of how many tasks wait for the result.
func (r *sensitiveStore) fetchResult(run string, recorded *engine.Result) (*engine.Result, error) {
	r.mu.Lock()
	getResult := r.results[recorded.SidecarDigest]
	if getResult == nil {
		getResult = sync.OnceValues(func() (*engine.Result, error) { return r.requestResult(run, recorded) })
		r.results[recorded.SidecarDigest] = getResult
	}
	r.mu.Unlock()
	result, err := getResult()
	if err == nil {
		return result, r.linkCopies(result)
	}
	if !errors.Is(err, errOwnerExited) { // a server or storage error can be transient
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.results, recorded.SidecarDigest)
	}
	return nil, err
}

func (r *sensitiveStore) requestResult(run string, recorded *engine.Result) (*engine.Result, error) {
	s, w := r.session, r.session.worker
	metadata, err := r.loadMetadata(run, recorded)
	if err != nil {
		return nil, err
	}
	owner := metadata.Owner
	if owner.Worker == w.name && owner.Execution == s.execution {
		return nil, errOwnerExited // an earlier session of this worker had the result
	}
	key, err := hpke.MLKEM768X25519().GenerateKey()
	if err != nil {
		return nil, err
	}
	payload, err := s.callOwner(owner.Worker, protocol.SensitiveRequest{Execution: owner.Execution, MetadataDigest: recorded.SidecarDigest, PublicKey: key.PublicKey().Bytes()})
	if err != nil {
		return nil, err
	}
	ciphertext, err := payload.Open(s.ctx, w.Archive, owner.Execution.Run)
	if err != nil {
		return nil, err
	}
	w.logWarning(payload.Discard(s.ctx, w.Archive, owner.Execution.Run))
	plaintext, err := hpke.Open(key, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(recorded.SidecarDigest), ciphertext)
	if err != nil {
		return nil, err
	}
	var response protocol.SensitiveResponse
	if err := json.Unmarshal(plaintext, &response, engine.RecordOptions()); err != nil {
		return nil, err
	}
	r.setProducer(response.Result, cluster.Producer{Run: owner.Execution.Run, Step: owner.Step})
	return response.Result, r.importResponse(response)
}

func (s *session) callOwner(owner string, request protocol.SensitiveRequest) (payload cluster.Payload[[]byte], err error) {
	w := s.worker
	input, err := json.Marshal(request)
	if err != nil {
		return payload, err
	}
	const timeout = protocol.WorkerTimeout + protocol.ReclaimTimeout
	running, err := w.Client.ExecuteWorkflow(s.ctx, client.StartWorkflowOptions{TaskQueue: w.Prefix.FormatTaskQueue(w.options.Queues[0])}, protocol.ActivityWorkflow,
		protocol.ActivityCall{Type: protocol.FetchSensitiveActivity, Queue: owner, Input: input, QueueTimeout: timeout, HeartbeatTimeout: timeout})
	if err != nil {
		return payload, err
	}
	err = awaitWorkflow(s.ctx, running, &payload)
	if failed, found := errors.AsType[*temporal.ApplicationError](err); found {
		if failed.Type() == ownerExitedType {
			return payload, errOwnerExited
		}
		return payload, errors.New(failed.Message())
	} else if protocol.IsError[*temporal.TimeoutError](err) {
		return payload, errOwnerExited
	}
	return payload, err
}

// getCopyPath returns the path of this session's copy of a sensitive file from another worker.
func (r *sensitiveStore) getCopyPath(path string) string { return filepath.Join(r.dir, path) }

// importResponse writes the files of response, and adds its result to the mask.
func (r *sensitiveStore) importResponse(response protocol.SensitiveResponse) error {
	for _, file := range response.Files {
		if err := transfer.WriteScript(r.getCopyPath(""), file, 0o600); err != nil {
			return err
		}
	}
	if output := response.Result.Output; output != nil && filepath.IsAbs(output.Path) {
		output.Path = r.getCopyPath(output.Path) // the file of save_as is not on this machine
	}
	r.maskSecrets(response.Secrets)
	err := errors.Join(r.createSpecialEntries(response.SpecialEntries), r.linkCopies(response.Result))
	r.session.runner.MaskResult(response.Result)
	return err
}

// linkCopies links the copies to the owner's paths. It runs on each use, since an
// owner on this machine deletes those paths when it exits.
func (r *sensitiveStore) linkCopies(result *engine.Result) error {
	for _, file := range result.Files() {
		if filepath.IsAbs(file.Path) {
			continue
		}
		path := filepath.Join(r.root, file.Path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		err := os.Link(r.getCopyPath(file.Path), path)
		// The owner has the original file and no copy.
		if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// handleFetchSensitive is the activity that encrypts a result for another worker.
func (w *Worker) handleFetchSensitive(ctx context.Context, request protocol.SensitiveRequest) (none cluster.Payload[[]byte], err error) {
	defer startHeartbeats(ctx)()
	defer func() {
		if errors.Is(err, errOwnerExited) {
			err = temporal.NewNonRetryableApplicationError(err.Error(), ownerExitedType, nil)
		}
	}()
	s := w.findSession(request.Execution)
	if s == nil || s.initRunner() != nil {
		return none, errOwnerExited
	}
	r := s.mirror.sensitive
	result, err := r.FetchSensitive(&engine.Result{SidecarDigest: request.MetadataDigest})
	if err != nil {
		return none, err
	}
	found := r.scanResult("", new(*result))
	response := protocol.SensitiveResponse{Result: result, SpecialEntries: found.SpecialEntries, Secrets: found.Secrets}
	if response.Files, err = r.readFiles(result.Files()); err != nil {
		return none, err
	}
	plaintext, err := json.Marshal(response, engine.RecordOptions())
	if err != nil {
		return none, err
	}
	key, err := hpke.MLKEM768X25519().NewPublicKey(request.PublicKey)
	if err != nil {
		return none, err
	}
	ciphertext, err := hpke.Seal(key, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(request.MetadataDigest), plaintext)
	if err != nil {
		return none, err
	}
	return w.Archive.StorePayload(ctx, request.Execution.Run, ciphertext)
}

func (r *sensitiveStore) readFiles(files []engine.Artifact) (read []cluster.Script, err error) {
	var size int64
	for _, file := range files {
		if size += file.Size; size > value.MaxValueBytes {
			return nil, fmt.Errorf("its files exceed the limit of %d MB for a transfer to another worker", value.MaxValueBytes>>20)
		}
		content, err := transfer.ReadScript(host.Resolve(r.root, file.Path))
		if err != nil {
			return nil, err
		}
		content.Path = file.Path
		read = append(read, content)
	}
	return read, nil
}
