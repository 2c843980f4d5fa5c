package worker

import (
	"context"

	"go.temporal.io/sdk/worker"
)

func (w *Worker) newTuner() (worker.WorkerTuner, error) {
	defaults, err := worker.NewFixedSizeTuner(worker.FixedSizeTunerOptions{})
	if err != nil {
		return nil, err
	}
	return worker.NewCompositeTuner(worker.CompositeTunerOptions{
		ActivitySlotSupplier: slotSupplier{w}, WorkflowSlotSupplier: defaults.GetWorkflowTaskSlotSupplier(),
		LocalActivitySlotSupplier: defaults.GetLocalActivitySlotSupplier(), NexusSlotSupplier: defaults.GetNexusSlotSupplier(),
		SessionActivitySlotSupplier: defaults.GetSessionActivitySlotSupplier(),
	})
}

// slotSupplier lets a worker poll for an offer only while it has a free slot.
type slotSupplier struct{ worker *Worker }

func (r slotSupplier) TryReserveSlot(worker.SlotReservationInfo) *worker.SlotPermit {
	if w := r.worker; w.isDraining() || len(w.slots) == cap(w.slots) {
		return nil
	}
	return &worker.SlotPermit{}
}

func (r slotSupplier) ReserveSlot(ctx context.Context, info worker.SlotReservationInfo) (*worker.SlotPermit, error) {
	for {
		r.worker.mu.Lock()
		freed := r.worker.slotFreed
		r.worker.mu.Unlock()
		if permit := r.TryReserveSlot(info); permit != nil {
			return permit, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (slotSupplier) MarkSlotUsed(worker.SlotMarkUsedInfo) {}
func (slotSupplier) ReleaseSlot(worker.SlotReleaseInfo)   {}
func (slotSupplier) MaxSlots() int                        { return 0 }

func (w *Worker) releaseSlot() {
	<-w.slots
	w.mu.Lock()
	defer w.mu.Unlock()
	close(w.slotFreed)
	w.slotFreed = make(chan struct{})
}

func (w *Worker) acquireSlot(ctx context.Context) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case w.slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}
