package overview

import (
	"github.com/ruflo-engine/ruflo/engine"
)

// Row is one node across several runs. A cell is nil if its run has no such node.
type Row struct {
	Key   string  `json:"key"`
	Label string  `json:"label"`
	Cells []*Cell `json:"cells"`
}

// Cell is a node of one run. Step is empty for a group.
type Cell struct {
	Status     engine.Status `json:"status"`
	Count      int           `json:"count"`
	Counts     Counts        `json:"counts"`
	DurationMS int64         `json:"duration_ms"`
	Step       string        `json:"step,omitzero"`
}

// BuildGrid aligns the nodes of graphs by key, in the order of their first occurrence.
func BuildGrid(graphs []Graph) (rows []Row) {
	rowIndexes := map[string]int{}
	for column, graph := range graphs {
		for _, node := range graph.Nodes {
			if _, found := rowIndexes[node.Key]; !found {
				rowIndexes[node.Key], rows = len(rows), append(rows, Row{Key: node.Key, Label: node.Label, Cells: make([]*Cell, len(graphs))})
			}
			cell := &Cell{Status: node.Status, Count: node.Count, Counts: node.Counts}
			if !node.Started.IsZero() && node.Ended.After(node.Started) {
				cell.DurationMS = node.Ended.Sub(node.Started).Milliseconds()
			}
			if node.Step != nil {
				cell.Step = node.Key
			}
			rows[rowIndexes[node.Key]].Cells[column] = cell
		}
	}
	return rows
}
