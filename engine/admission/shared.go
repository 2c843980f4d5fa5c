package admission

import (
	"maps"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

// SharedTable is the Table that all runs of a workspace or cluster share. A back end stores it, applies each
// Update atomically, and acts on the Reply. No permit expires: an owner's requests end when the back end
// finds that the owner has died.
type SharedTable struct {
	Table
	Owners map[string]*Owner `json:"owners,omitzero"`
}

// Owner is what a process or workflow was told in its latest Reply.
type Owner struct {
	// Sequence is that of its latest Update.
	Sequence int       `json:"sequence"`
	Watch    []string  `json:"watch,omitzero"`
	Wake     time.Time `json:"wake,omitzero"`
}

// Update contains the changes of one owner. Without any, it only asks for a Reply.
type Update struct {
	Owner string `json:"owner"`
	// Sequence increases with each Update of Owner, so that a repeated one changes nothing.
	Sequence int       `json:"sequence"`
	Time     time.Time `json:"time"`
	Changes  []Change  `json:"changes,omitzero"`
	// Dead lists other owners that have died.
	Dead []string `json:"dead,omitzero"`
	// Forget deletes the Sequence of Owner if it has no requests.
	Forget bool `json:"forget,omitzero"`
}

// Reply is the result of an Update.
type Reply struct {
	// Answers has one element for each request of the owner.
	Answers []Answer `json:"answers,omitzero"`
	// The owner must send another Update when an owner in Watch dies, at Wake unless that is zero, and when it is notified.
	Watch []string  `json:"watch,omitzero"`
	Wake  time.Time `json:"wake,omitzero"`
	// Notify lists the other owners to notify. An owner stays listed until it has sent an Update.
	Notify []string `json:"-"`
}

// IsEmpty reports whether t is equivalent to the zero value.
func (t *SharedTable) IsEmpty() bool { return len(t.Requests)+len(t.Windows)+len(t.Owners) == 0 }

// ListOwners returns the names of all owners, sorted.
func (t *SharedTable) ListOwners() []string { return slices.Sorted(maps.Keys(t.Owners)) }

// ApplyUpdate applies update and grants the permits that are then available.
func (t *SharedTable) ApplyUpdate(update Update) (reply Reply) {
	t.removeOwners(update.Dead, update.Time)
	if t.Owners == nil {
		t.Owners = map[string]*Owner{}
	}
	if t.Owners[update.Owner] == nil {
		t.Owners[update.Owner] = new(Owner)
	}
	owner := t.Owners[update.Owner]
	for i := 0; i < len(update.Changes) && update.Sequence > owner.Sequence; i++ {
		t.applyChange(update.Owner, update.Changes[i], update.Time)
	}
	t.removeExpired(update.Time)
	t.grantPermits(update.Time)
	if update.Sequence < owner.Sequence { // nobody reads the reply to a delayed duplicate
		return Reply{Notify: t.listOutdatedOwners()}
	}
	for _, r := range t.Requests {
		if r.Owner != update.Owner {
			continue
		}
		r.Answered = !r.isWaiter()
		reply.Answers, reply.Wake = append(reply.Answers, r.buildAnswer()), engine.SelectEarlier(reply.Wake, r.wait.wake)
		for _, blocker := range r.wait.blockers {
			if blocker.Owner != r.Owner && !slices.Contains(reply.Watch, blocker.Owner) {
				reply.Watch = append(reply.Watch, blocker.Owner)
			}
		}
	}
	if *owner = (Owner{update.Sequence, reply.Watch, reply.Wake}); update.Forget && len(reply.Answers) == 0 {
		delete(t.Owners, update.Owner)
	}
	reply.Notify = t.listOutdatedOwners()
	return reply
}

func (t *SharedTable) removeOwners(names []string, now time.Time) {
	for _, name := range names {
		t.removeOwner(name, now)
		delete(t.Owners, name)
	}
}

// listOutdatedOwners returns the owners that must act on something that their latest Reply did not contain.
func (t *SharedTable) listOutdatedOwners() (names []string) {
	for _, r := range t.Requests {
		owner := t.Owners[r.Owner]
		isOutdated := !r.isWaiter() && !r.Answered || !engine.SelectEarlier(owner.Wake, r.wait.wake).Equal(owner.Wake) ||
			slices.ContainsFunc(r.wait.blockers, func(blocker *Request) bool {
				return blocker.Owner != r.Owner && !slices.Contains(owner.Watch, blocker.Owner)
			})
		if isOutdated && !slices.Contains(names, r.Owner) {
			names = append(names, r.Owner)
		}
	}
	return names
}
