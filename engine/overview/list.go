package overview

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
)

// Order is the order of a list of steps. Equal steps stay in declaration order.
type Order string

const (
	OrderDeclared Order = "declared"
	// OrderStatus lists failed steps first, and OrderStarted lists unstarted steps last.
	OrderStatus  Order = "status"
	OrderStarted Order = "started"
)

// Orders lists the values of Order.
var Orders = []Order{OrderDeclared, OrderStatus, OrderStarted}

// Query selects a page of steps. Its empty filters select every step of the scope.
type Query struct {
	// Group is the key of a node in Scope. AllScopes overrides both.
	Scope, Group string
	AllScopes    bool
	Status       engine.Status
	// Search is a part of the name, in any letter case.
	Search        string
	Order         Order
	Offset, Limit int
}

// Page is a part of the steps that match a Query. Total and Span cover all of them.
type Page struct {
	Total int `json:"total"`
	Span
	Steps []Step `json:"steps"`
}

// ListSteps returns the page that query selects.
func (x *Index) ListSteps(query Query) Page {
	x.build()
	search := strings.ToLower(query.Search)
	matches := slices.DeleteFunc(x.selectCandidates(query), func(index int) bool {
		step := &x.Steps[index]
		return query.Status != "" && step.Status != query.Status || search != "" && !strings.Contains(strings.ToLower(step.Step.Name), search)
	})
	if query.Order == OrderStatus || query.Order == OrderStarted {
		slices.SortFunc(matches, func(a, b int) int { return cmp.Or(compareSteps(query.Order, &x.Steps[a], &x.Steps[b]), a-b) })
	}
	page := Page{Total: len(matches), Span: x.measureSpan(matches)}
	for _, index := range SlicePage(matches, query.Offset, query.Limit) {
		page.Steps = append(page.Steps, x.describeStep(index))
	}
	return page
}

// SlicePage returns up to limit items, from offset on.
func SlicePage[T any](items []T, offset, limit int) []T {
	items = items[min(offset, len(items)):]
	return items[:min(limit, len(items))]
}

// selectCandidates returns a new slice with the indexes of the steps in the scope and group of query.
func (x *Index) selectCandidates(query Query) (indexes []int) {
	switch {
	case query.AllScopes:
		for index := range x.Steps {
			indexes = append(indexes, index)
		}
	case query.Group == "":
		indexes = slices.Clone(x.scopes[query.Scope])
	default:
		for _, g := range x.getGroups(query.Scope) {
			if g.key == query.Group {
				indexes = slices.Clone(g.members)
			}
		}
	}
	return indexes
}

func compareSteps(order Order, a, b *engine.StepReport) int {
	switch {
	case order == OrderStatus:
		return slices.Index(Statuses, a.Status) - slices.Index(Statuses, b.Status)
	case a.Started.IsZero() || b.Started.IsZero():
		return b.Started.Compare(a.Started)
	}
	return a.Started.Compare(b.Started)
}
