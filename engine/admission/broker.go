package admission

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

// wakeStep is the Step of a Broker's timers. No step has a control character in its name.
const wakeStep = "\x00pools"

// WakeEvent makes a Broker act on the preceding calls of its other methods.
func WakeEvent() engine.Event { return engine.Event{Kind: engine.TimerFired, Step: wakeStep} }

// Broker applies events to the decider of one execution, and answers its requests for permits.
//
// It keeps the flow's own pools in its own Table, and passes the requests for shared pools to its back end.
// Once a step needs both kinds at once, the own Table moves to the back end too. It is not safe for concurrent use.
type Broker struct {
	BrokerState
	state *engine.State
	// IsIsolated is true if the run is the only one, so that the own Table also has the shared pools.
	IsIsolated bool
	inbox      []Answer
	// wake is the time of the earliest timer that has not fired.
	wake time.Time
}

// BrokerState is the part of a Broker that a replay of the run's events does not restore.
type BrokerState struct {
	Own Table `json:"own,omitzero"`
	// HasMoved is true once Own has moved to the back end.
	HasMoved   bool `json:"has_moved,omitzero"`
	LastSerial int  `json:"last_serial,omitzero"`
	// Tickets has the open requests by step.
	Tickets map[string]*Ticket `json:"tickets,omitzero"`
	// Positions has the Since of each step that will request its permits again.
	Positions map[string]time.Time `json:"positions,omitzero"`
	// Outbox contains the changes for the back end's SharedTable.
	Outbox []Change `json:"outbox,omitzero"`
}

// Ticket is a Broker's record of an open request.
type Ticket struct {
	Run      string    `json:"run"`
	Serial   int       `json:"serial"`
	Since    time.Time `json:"since"`
	IsShared bool      `json:"is_shared,omitzero"`
	HasRate  bool      `json:"has_rate,omitzero"`
	// The other fields record what the decider has been told.
	IsAnswered bool `json:"is_answered,omitzero"`
	IsDelayed  bool `json:"is_delayed,omitzero"`
	HasReason  bool `json:"has_reason,omitzero"`
}

func NewBroker(state *engine.State) *Broker { return &Broker{state: state} }

// Apply is [engine.State.Apply], after which the decision needs no answers. The caller then calls TakeChanges.
func (b *Broker) Apply(event engine.Event) (decision engine.Decision) {
	if event.Kind != engine.TimerFired || event.Step != wakeStep {
		if decision = b.state.Apply(event); len(decision.Permits) == 0 {
			return decision
		}
	}
	now := event.Time.Round(0)
	for isFirst := true; isFirst || len(decision.Permits) > 0; isFirst = false {
		for isDue := true; isDue; isDue = len(decision.Permits) > 0 {
			b.applyPermitChanges(&decision, now)
			b.deliverAnswers(&decision, now)
		}
		b.applyEvent(&decision, engine.Event{Kind: engine.PermitsAnswered, Time: now})
	}
	b.scheduleWake(&decision, now)
	return decision
}

// applyEvent applies event, and appends its decision to total.
func (b *Broker) applyEvent(total *engine.Decision, event engine.Event) {
	decision := b.state.Apply(event)
	total.Events, total.Start, total.Stop = append(total.Events, decision.Events...), append(total.Start, decision.Start...), append(total.Stop, decision.Stop...)
	total.Timers, total.Changes = append(total.Timers, decision.Timers...), append(total.Changes, decision.Changes...)
	total.Permits, total.Finished = append(total.Permits, decision.Permits...), total.Finished || decision.Finished
}

func (b *Broker) applyPermitChanges(decision *engine.Decision, now time.Time) {
	for _, change := range decision.Permits {
		if change.Request != nil {
			b.openTicket(*change.Request, now)
		} else {
			b.closeTicket(change, now)
		}
	}
	decision.Permits = nil
}

func (b *Broker) openTicket(needed engine.PermitRequest, now time.Time) {
	b.LastSerial++
	request := &Request{PermitRequest: needed, Serial: b.LastSerial, Since: engine.SelectEarlier(now, b.Positions[needed.Step])}
	delete(b.Positions, needed.Step)
	sharedCount := 0
	for _, use := range needed.Uses {
		if use.Limits.Shared && !b.IsIsolated {
			sharedCount++
		}
		if use.Limits.PerKey && use.ID.Key == "" {
			request.Error = fmt.Sprintf("pool %s has per_key = True, so the step or one of its ancestors must set pool_key", use.ID.Name)
		}
	}
	if 0 < sharedCount && sharedCount < len(needed.Uses) && !b.HasMoved {
		b.moveOwnTable()
	}
	ticket := &Ticket{Run: needed.Run, Serial: request.Serial, Since: request.Since, IsShared: sharedCount > 0 || b.HasMoved, HasRate: request.hasRate()}
	if b.Tickets == nil {
		b.Tickets = map[string]*Ticket{}
	}
	b.Tickets[needed.Step] = ticket
	b.sendChange(ticket, Change{Add: request}, now)
}

func (b *Broker) moveOwnTable() {
	b.Outbox = append(b.Outbox, Change{Windows: b.Own.Windows})
	for _, request := range b.Own.Requests {
		b.Tickets[request.Step].IsShared = true
		b.Outbox = append(b.Outbox, Change{Run: request.Run, Serial: request.Serial, Add: request})
	}
	b.Own, b.HasMoved = Table{}, true
}

func (b *Broker) closeTicket(release engine.PermitChange, now time.Time) {
	ticket := b.Tickets[release.Step]
	if ticket == nil {
		return
	}
	if delete(b.Tickets, release.Step); release.Requeued {
		if b.Positions == nil {
			b.Positions = map[string]time.Time{}
		}
		b.Positions[release.Step] = ticket.Since
	}
	b.sendChange(ticket, Change{Unused: release.Unused, RetryAfter: release.RetryAfter}, now)
}

func (b *Broker) sendChange(ticket *Ticket, change Change, now time.Time) {
	if change.Run, change.Serial = ticket.Run, ticket.Serial; ticket.IsShared {
		b.Outbox = append(b.Outbox, change)
	} else {
		b.Own.applyChange("", change, now)
	}
}

// deliverAnswers passes the states of the own requests, then the answers of the back end, to the decider.
func (b *Broker) deliverAnswers(decision *engine.Decision, now time.Time) {
	if len(b.Own.Windows) > 2*b.Own.retainedCount {
		b.Own.removeExpired(now)
	}
	if len(b.Own.Requests) > 0 {
		b.Own.grantPermits(now)
	}
	for _, request := range b.Own.Requests {
		if !request.Answered {
			request.Answered = !request.isWaiter()
			b.deliverAnswer(decision, request.Step, request.buildAnswer(), now)
		}
	}
	if len(b.inbox) == 0 {
		return
	}
	steps := make(map[int]string, len(b.Tickets))
	for step, ticket := range b.Tickets {
		steps[ticket.Serial] = step
	}
	for _, answer := range b.inbox {
		if step, isOpen := steps[answer.Serial]; isOpen {
			b.deliverAnswer(decision, step, answer, now)
		}
	}
	b.inbox = nil
}

func (b *Broker) deliverAnswer(decision *engine.Decision, step string, answer Answer, now time.Time) {
	ticket, event := b.Tickets[step], engine.Event{Kind: engine.PermitDelayed, Time: now, Step: step}
	switch {
	case ticket.IsAnswered:
		return
	case answer.Error != "":
		ticket.IsAnswered, event.Kind = true, engine.PermitRejected
		event.Outcome = &engine.Outcome{Kind: engine.OutcomeFailed, Error: answer.Error, Permanent: true, Unstarted: true}
	case answer.Granted:
		ticket.IsAnswered, event.Kind = true, engine.PermitGranted
	case answer.Reason != "" && !ticket.HasReason:
		ticket.IsDelayed, ticket.HasReason, event.Outcome = true, true, &engine.Outcome{Note: answer.Reason}
	case ticket.IsDelayed:
		return
	default:
		ticket.IsDelayed = true
	}
	b.applyEvent(decision, event)
}

func (b *Broker) scheduleWake(decision *engine.Decision, now time.Time) {
	if !b.wake.After(now) {
		b.wake = time.Time{}
	}
	wake := b.wake
	for _, request := range b.Own.Requests {
		wake = engine.SelectEarlier(wake, request.wait.wake)
	}
	if !wake.Equal(b.wake) {
		b.wake, decision.Timers = wake, append(decision.Timers, engine.Timer{Step: wakeStep, At: wake})
	}
}

// TakeChanges returns and clears the changes for the back end's SharedTable.
func (b *Broker) TakeChanges() []Change {
	changes := b.Outbox
	b.Outbox = nil
	return changes
}

// ReceiveAnswers stores answers from the back end's SharedTable. A WakeEvent must follow.
func (b *Broker) ReceiveAnswers(answers []Answer) { b.inbox = append(b.inbox, answers...) }

// MarkStarted records when the action of step starts. If it returns true, a WakeEvent must follow.
func (b *Broker) MarkStarted(step string, start time.Time) bool {
	ticket := b.Tickets[step]
	if ticket == nil || !ticket.HasRate {
		return false
	}
	b.sendChange(ticket, Change{Started: start.Round(0)}, start)
	return true
}

// ReleaseAll ends the requests of an execution that has stopped. The caller then calls TakeChanges.
func (b *Broker) ReleaseAll(now time.Time) {
	for _, step := range slices.Sorted(maps.Keys(b.Tickets)) {
		b.closeTicket(engine.PermitChange{Step: step, Unused: !b.Tickets[step].IsAnswered}, now)
	}
}

// Restore continues saved on a decider that has replayed the same execution. Such a decider
// has no open requests, so the waiters keep only their positions. A WakeEvent must follow.
func (b *Broker) Restore(saved BrokerState, now time.Time) {
	b.BrokerState = saved
	for _, step := range slices.Sorted(maps.Keys(b.Tickets)) {
		if !b.Tickets[step].IsAnswered {
			b.closeTicket(engine.PermitChange{Step: step, Unused: true, Requeued: true}, now)
		}
	}
}
