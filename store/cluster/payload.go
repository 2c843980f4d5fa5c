package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"fmt"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/store/blob"
)

// MaxInlineBytes keeps a message with dozens of payloads well below Temporal's size limit.
const MaxInlineBytes = 48 << 10

// Payload passes a T through Temporal in a lossless encoding. The value is stored in the archive, and Temporal
// receives only its hash.
type Payload[T any] struct {
	SHA256 string `json:"sha256,omitzero"`
}

func (a Archive) StorePayload[T any](ctx context.Context, id string, content T) (Payload[T], error) {
	// A nil slice must not be decoded as an empty one, which can have another meaning.
	data, err := json.Marshal(content, engine.RecordOptions(), json.FormatNilSliceAsNull(true), json.FormatNilMapAsNull(true))
	if err != nil {
		return Payload[T]{}, err
	}
	payload := Payload[T]{SHA256: hashBytes(data)}
	return payload, a.Put(ctx, runKey(id, "parcels", payload.SHA256), blob.NewObject(data))
}

func (p Payload[T]) Discard(ctx context.Context, a Archive, id string) error {
	return a.Delete(ctx, runKey(id, "parcels", p.SHA256))
}

// Open returns the content of p, after verifying its hash.
func (p Payload[T]) Open(ctx context.Context, a Archive, id string) (content T, err error) {
	key := runKey(id, "parcels", p.SHA256)
	data, err := blob.Read(ctx, a, key)
	if err != nil {
		return content, err
	}
	if hashBytes(data) != p.SHA256 {
		return content, fmt.Errorf("%s/%s: %w", a, key, blob.ErrAltered)
	}
	return content, json.Unmarshal(data, &content, engine.RecordOptions())
}

func hashBytes(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
