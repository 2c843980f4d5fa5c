package local

import (
	"context"
	"time"

	"github.com/ruflo-engine/ruflo/engine/admission"
)

func (d *Backend) ReadPools(_ context.Context, root string) (*admission.SharedTable, []string, error) {
	return d.store.Pools.Read(root)
}

// sendPermitChanges passes the broker's changes to the project's pools.
func (r *run) sendPermitChanges() {
	changes := r.broker.TakeChanges()
	if len(changes) == 0 {
		return
	}
	if r.permits == nil {
		var err error
		if r.permits, err = r.store.Pools.Join(r.prepared.Flow.Project.Root, r.id, r.receiveAnswers); err != nil {
			r.abort(err)
			return
		}
	}
	r.permits.Send(changes)
}

func (r *run) receiveAnswers(answers []admission.Answer, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && !r.closed {
		r.abort(err)
	}
	r.broker.ReceiveAnswers(answers)
	r.wakeBroker()
}

func (r *run) wakeBroker() { r.spawnTasks(r.applyEvent(admission.WakeEvent(), nil, nil)) }

// releasePermits ends the requests of a closed run, whose tasks have returned.
func (r *run) releasePermits() {
	r.mu.Lock()
	permits := r.permits
	r.broker.ReleaseAll(time.Now())
	changes := r.broker.TakeChanges()
	r.mu.Unlock()
	if permits != nil {
		permits.Send(changes)
		permits.Close()
	}
}
