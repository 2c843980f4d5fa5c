package protocol

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strconv"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// Header is embedded in each message that needs ruflo's lossless encoding, or can be large.
type Header struct {
	Execution cluster.Execution `json:"execution"`
	// MaxInlineBytes is the size above which the message is stored in the archive. 0 means cluster.MaxInlineBytes.
	MaxInlineBytes int `json:"-"`
	// InlineBytes is the size of a received message in Temporal's history, or 0 if it is in the archive.
	InlineBytes int `json:"-"`
}

func (h Header) getHeader() Header        { return h }
func (h *Header) setInlineBytes(size int) { h.InlineBytes = size }

// The keys of a payload's metadata and of a storage claim. A payload that has runKey is stored in the archive.
const runKey, eventCountKey, digestKey = "ruflo-run", "ruflo-event-count", "ruflo-sha256"

// encodeMessage preserves nil slices, since an empty one can have another meaning.
func encodeMessage(message any) ([]byte, error) {
	return json.Marshal(message, engine.RecordOptions(), json.FormatNilSliceAsNull(true), json.FormatNilMapAsNull(true))
}

// CloneMessage returns a deep copy of message.
func CloneMessage[T any](message T) (clone T, err error) {
	data, err := encodeMessage(message)
	if err == nil {
		err = json.Unmarshal(data, &clone, engine.RecordOptions())
	}
	return clone, err
}

// NewDataConverter returns the SDK's default converter, extended for the messages that have a Header.
func NewDataConverter() converter.DataConverter {
	return converter.NewCompositeDataConverter(converter.NewNilPayloadConverter(), converter.NewByteSlicePayloadConverter(),
		converter.NewProtoJSONPayloadConverter(), converter.NewProtoPayloadConverter(), messageConverter{converter.NewJSONPayloadConverter()})
}

type messageConverter struct{ converter.PayloadConverter }

func (c messageConverter) ToPayload(v any) (*common.Payload, error) {
	message, isMessage := v.(interface{ getHeader() Header })
	if !isMessage {
		return c.PayloadConverter.ToPayload(v)
	}
	data, err := encodeMessage(v)
	header, payload := message.getHeader(), newPayload(data)
	if journal, isJournal := v.(Journal); isJournal && journal.EventCount > 0 {
		payload.Metadata[runKey], payload.Metadata[eventCountKey] = []byte(header.Execution.Run), []byte(strconv.Itoa(journal.EventCount))
	} else if len(data) > cmp.Or(header.MaxInlineBytes, cluster.MaxInlineBytes) {
		payload.Metadata[runKey] = []byte(header.Execution.Run)
	}
	return payload, err
}

func (c messageConverter) FromPayload(payload *common.Payload, target any) error {
	message, isMessage := target.(interface{ setInlineBytes(int) })
	if !isMessage {
		return c.PayloadConverter.FromPayload(payload, target)
	}
	if payload.Metadata[runKey] == nil {
		message.setInlineBytes(len(payload.Data))
	}
	return json.Unmarshal(payload.Data, target, engine.RecordOptions())
}

func newPayload(data []byte) *common.Payload {
	return &common.Payload{Data: data, Metadata: map[string][]byte{converter.MetadataEncoding: []byte(converter.MetadataEncodingJSON)}}
}

// NewExternalStorage makes the SDK store large messages in archive, outside workflow
// code. After a storage error, Temporal retries the workflow task.
func NewExternalStorage(archive cluster.Archive) converter.ExternalStorage {
	driver := &storageDriver{archive}
	return converter.ExternalStorage{Drivers: []converter.StorageDriver{driver}, DriverSelector: driver, PayloadSizeThreshold: 1}
}

type storageDriver struct{ archive cluster.Archive }

func (*storageDriver) Name() string { return "ruflo" }
func (*storageDriver) Type() string { return "ruflo.archive" }

func (d *storageDriver) SelectDriver(_ converter.StorageDriverSelectContext, payload *common.Payload) (converter.StorageDriver, error) {
	if payload.Metadata[runKey] == nil {
		return nil, nil
	}
	return d, nil
}

func (d *storageDriver) Store(ctx converter.StorageDriverStoreContext, payloads []*common.Payload) ([]converter.StorageDriverClaim, error) {
	return mapLimited(ctx.Context, ctx.GetLimiter(), payloads, d.storePayload)
}

func (d *storageDriver) Retrieve(ctx converter.StorageDriverRetrieveContext, claims []converter.StorageDriverClaim) ([]*common.Payload, error) {
	return mapLimited(ctx.Context, ctx.GetLimiter(), claims, d.loadPayload)
}

func mapLimited[T, R any](ctx context.Context, limiter converter.StorageDriverLimiter[T], items []T, convert func(context.Context, T) (R, error)) (_ []R, err error) {
	results := make([]R, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		err = limiter.Permit(ctx, items[i], func() (err error) {
			results[i], err = convert(ctx, items[i])
			return err
		})
	}
	return results, err
}

func (d *storageDriver) storePayload(ctx context.Context, payload *common.Payload) (converter.StorageDriverClaim, error) {
	runID := string(payload.Metadata[runKey])
	if count := payload.Metadata[eventCountKey]; count != nil {
		return converter.StorageDriverClaim{ClaimData: map[string]string{runKey: runID, eventCountKey: string(count)}}, nil
	}
	stored, err := d.archive.StorePayload(ctx, runID, jsontext.Value(payload.Data))
	return converter.StorageDriverClaim{ClaimData: map[string]string{runKey: runID, digestKey: stored.SHA256}}, err
}

func (d *storageDriver) loadPayload(ctx context.Context, claim converter.StorageDriverClaim) (_ *common.Payload, err error) {
	var data []byte
	runID := claim.ClaimData[runKey]
	if count, isJournal := claim.ClaimData[eventCountKey]; isJournal {
		data, err = d.loadJournal(ctx, runID, count)
	} else {
		data, err = cluster.Payload[jsontext.Value]{SHA256: claim.ClaimData[digestKey]}.Open(ctx, d.archive, runID)
	}
	payload := newPayload(data)
	payload.Metadata[runKey] = []byte(runID)
	return payload, err
}

func (d *storageDriver) loadJournal(ctx context.Context, runID, eventCount string) (_ []byte, err error) {
	var journal Journal
	if journal.EventCount, err = strconv.Atoi(eventCount); err != nil {
		return nil, err
	}
	if err := d.archive.Journal().VisitEvents(ctx, runID, journal.EventCount, func(event engine.Event) { journal.Events = append(journal.Events, event) }); err != nil {
		return nil, err
	}
	return encodeMessage(journal)
}
