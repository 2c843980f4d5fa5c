// Package spelling suggests corrections for misspelled names in error messages.
package spelling

import "strings"

// FindNearest returns the element of known with the smallest edit distance to name, or "" if none is close enough.
func FindNearest(name string, known []string) (match string) {
	limit := min((len(name)+1)/3, 3) + 1
	for _, word := range known {
		if max(len(word)-len(name), len(name)-len(word)) >= limit {
			continue
		}
		if distance := computeEditDistance(strings.ToLower(name), strings.ToLower(word)); distance < limit {
			match, limit = word, distance
		}
	}
	return match
}

// computeEditDistance counts a transposition of adjacent bytes as one edit.
func computeEditDistance(a, b string) int {
	secondPrevious, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		secondPrevious, previous, row = previous, row, secondPrevious
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(previous[j], row[j-1], previous[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = min(row[j], previous[j-1])
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], secondPrevious[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
