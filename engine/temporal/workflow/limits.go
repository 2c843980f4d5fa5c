package workflow

import (
	"cmp"
	"slices"
	"time"
)

// Temporal terminates a workflow whose task completes with more than 4 MB of
// commands, and blocks one that has 2,000 pending activities. These limits keep
// a run below both, for any number of queues.
const (
	maxOffersPerQueue, maxBatchSize = 8, 256
	// maxLocalBatches limits openOffer.localBatchCount.
	maxLocalBatches = 3
	// maxOffersPerTask limits the offers that one workflow task schedules.
	maxOffersPerTask = 32
	// maxOpenOffers leaves half of the pending activities for watches and stop commands.
	// Half of it is reserved for the queues that have no open offer.
	maxOpenOffers = 1000
	// With more than maxLargeOffers open, an offer above smallOfferBytes is stored in the
	// archive. Otherwise open offers alone would fill a history and restart it forever.
	maxLargeOffers, smallOfferBytes = 16, 1536
	// rotationInterval is how long offers that no worker accepts can block other queues.
	rotationInterval = 15 * time.Second
)

type offerQuota struct {
	// offerCount is the number of offers scheduled by the workflow task workflowTaskID.
	workflowTaskID, offerCount int
	nextRotation               time.Time
}

// offerQueued schedules offers for the queues with waiting tasks, least recently
// served first. It returns when to call it again, or zero if no limit was reached.
func (d *dispatcher) offerQueued() (retryAt time.Time) {
	if id := d.transport.getWorkflowTaskID(); id != d.quota.workflowTaskID {
		d.quota.workflowTaskID, d.quota.offerCount = id, 0
	}
	names := slices.DeleteFunc(sortKeys(d.queues), func(name string) bool { return name == localQueue || len(d.queues[name].tasks) == 0 })
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(d.queues[a].lastOfferID, d.queues[b].lastOfferID) })
	// Every queue gets one offer before any gets a second.
	for maxOpenOffers := 1; maxOpenOffers <= maxOffersPerQueue; maxOpenOffers++ {
		for _, name := range names {
			queue := d.queues[name]
			if queue.openOffers >= maxOpenOffers || !d.hasOfferCapacity(queue) {
				continue
			}
			if d.quota.offerCount == maxOffersPerTask && len(queue.tasks) > 0 {
				return d.transport.Now().Add(time.Millisecond)
			}
			if tasks := d.dequeueBatch(queue, queue.batchSize); len(tasks) > 0 {
				d.offerTasks(name, tasks)
				d.quota.offerCount, queue.lastOfferID = d.quota.offerCount+1, d.sequence
			}
		}
	}
	blocked := slices.DeleteFunc(names, func(name string) bool { return d.queues[name].openOffers > 0 || len(d.queues[name].tasks) == 0 })
	return d.rotateOffers(len(blocked))
}

func (d *dispatcher) hasOfferCapacity(queue *readyQueue) bool {
	if queue.openOffers == 0 {
		return len(d.offers) < maxOpenOffers
	}
	return len(d.offers) < maxOpenOffers/2
}

// rotateOffers cancels the oldest offers when blockedCount queues have waited
// for rotationInterval. It returns the time of the next rotation.
func (d *dispatcher) rotateOffers(blockedCount int) time.Time {
	switch now, next := d.transport.Now(), &d.quota.nextRotation; {
	case blockedCount == 0:
		*next = time.Time{}
	case next.IsZero():
		*next = now.Add(rotationInterval)
	case !now.Before(*next):
		*next = now.Add(rotationInterval)
		for _, id := range sortKeys(d.offers)[:min(blockedCount, len(d.offers))] {
			d.offers[id].cancel()
		}
	}
	return d.quota.nextRotation
}
