package store

import (
	"crypto/sha256"
	"encoding/hex"
	"os"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/store/kv"
)

// Snapshot contains the inputs of a run's evaluation.
type Snapshot struct {
	Inputs engine.Inputs
	// Private is true if Inputs contains a secret. It is then stored in a separate file instead of the database,
	// so that pruning the run erases it.
	Private bool
}

// packedInputs is the stored form of a Snapshot. Runs share sources, so listing has the hash of each source
// instead of its content.
type packedInputs struct {
	private bool
	listing engine.Inputs
	sources []engine.Source
}

func (rs Runs) privatePath(id string) string { return rs.store.path("private", id+".json") }

func (c *Claim) packInputs(snapshot *Snapshot) (*packedInputs, error) {
	if snapshot == nil {
		return nil, nil
	}
	inputs := convertInputPaths(snapshot.Inputs, c.store.project().relative)
	if snapshot.Private {
		data, err := engine.Encode(&inputs)
		if err == nil {
			err = writeFile(c.store.Runs.privatePath(c.id), data)
		}
		return &packedInputs{private: true}, c.store.wrapError(err)
	}
	packed := &packedInputs{listing: inputs, sources: snapshot.Inputs.Sources}
	for i, source := range packed.sources {
		sum := sha256.Sum256(source.Content)
		packed.listing.Sources[i].Content = hex.AppendEncode(nil, sum[:])
	}
	return packed, nil
}

// addSources stores the sources of inputs and increments their reference counts. It may commit. Call it before
// putInputs.
func addSources(t *kv.Txn, inputs *packedInputs) {
	if inputs == nil {
		return
	}
	for i, source := range inputs.listing.Sources {
		hash := string(source.Content)
		refCount := t.GetUint(keySourceRefCount + hash)
		if refCount == 0 {
			t.Put(keySource+hash, inputs.sources[i].Content)
		}
		t.PutUint(keySourceRefCount+hash, refCount+1)
		t.Checkpoint()
	}
}

// putInputs replaces a run's inputs. A private snapshot has no entry.
func putInputs(t *kv.Txn, r *record, inputs *packedInputs) {
	if inputs == nil {
		return
	}
	old, found := readListing(t, r)
	if !inputs.private {
		t.Put(r.key(keyInputs), encodeRecord(t, &inputs.listing))
	} else if found {
		t.Delete(r.key(keyInputs))
	}
	for _, source := range old.Sources {
		hash := string(source.Content)
		if refCount := t.GetUint(keySourceRefCount + hash); refCount > 1 {
			t.PutUint(keySourceRefCount+hash, refCount-1)
		} else {
			t.Delete(keySourceRefCount + hash)
			t.Delete(keySource + hash)
		}
		t.Checkpoint()
	}
}

func readListing(t *kv.Txn, r *record) (inputs engine.Inputs, found bool) {
	value := t.Get(r.key(keyInputs))
	if value != nil {
		t.Fail(decodeRecord(value, &inputs))
	}
	return inputs, value != nil
}

// Inputs returns the inputs of the latest evaluation of run id.
func (rs Runs) Inputs(id string) (*engine.Inputs, error) {
	var inputs engine.Inputs
	var found bool
	err := rs.view(id, func(t *kv.Txn, r *record) {
		inputs, found = readListing(t, r)
		for i, source := range inputs.Sources {
			if inputs.Sources[i].Content = t.Get(keySource + string(source.Content)); inputs.Sources[i].Content == nil {
				t.Fail(kv.Corruptf("the stored source %s is missing", source.Path))
			}
		}
	})
	if err == nil && !found {
		var data []byte
		if data, err = os.ReadFile(rs.privatePath(id)); err == nil {
			err = decodeRecord(data, &inputs)
		}
		err = rs.store.wrapError(err)
	}
	inputs = convertInputPaths(inputs, rs.store.project().absolute)
	return &inputs, err
}
