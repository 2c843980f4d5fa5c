package tabular

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// FindColumn returns the index of the one column that name matches, or -1. An exact
// match wins; otherwise letter case, spaces, "_" and "-" are ignored.
func FindColumn(columns []Column, name string) int {
	if len(columns) > 0 {
		name = truncateName(name, columns[0].MaxNameBytes)
	}
	if i := slices.IndexFunc(columns, func(column Column) bool { return column.Name == name }); i >= 0 {
		return i
	}
	index, normalized := -1, normalizeName(name)
	for i, column := range columns {
		if normalizeName(column.Name) == normalized {
			if index >= 0 {
				return -1
			}
			index = i
		}
	}
	return index
}

// truncateName cuts name at a character boundary to at most maxBytes, unless that is 0.
func truncateName(name string, maxBytes int) string {
	if maxBytes == 0 || len(name) <= maxBytes {
		return name
	}
	for maxBytes > 0 && !utf8.RuneStart(name[maxBytes]) {
		maxBytes--
	}
	return name[:maxBytes]
}

func normalizeName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// columnSet contains the normalized names of a table's columns.
type columnSet struct {
	names        map[string]bool
	maxNameBytes int
}

func newColumnSet(table []Column) columnSet {
	set := columnSet{names: map[string]bool{}}
	for _, column := range table {
		set.names[normalizeName(column.Name)], set.maxNameBytes = true, column.MaxNameBytes
	}
	return set
}

func (s columnSet) countMatches(r record) (count int) {
	for _, cell := range r.cells {
		if !isBlank(cell) && s.names[normalizeName(truncateName(parseName(cell), s.maxNameBytes))] {
			count++
		}
	}
	return count
}
