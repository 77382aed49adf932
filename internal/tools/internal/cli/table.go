package cli

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Table is rows of cells, with the heading as the first. Kafka's tools pad the
// last column too, and let a long cell push the rest of its row aside. That is
// why text/tabwriter cannot print them.
type Table [][]string

// Widest is the width of a column that grows with its cells.
func (t Table) Widest(column, least int) int {
	for _, row := range t {
		least = max(least, utf8.RuneCountInString(row[column]))
	}
	return least
}

// Format pads each cell to its column's width. It puts gap between the cells of a row, and end after them.
func (t Table) Format(widths []int, gap, end string) string {
	var text strings.Builder
	for _, row := range t {
		for i, cell := range row {
			if i > 0 {
				text.WriteString(gap)
			}
			fmt.Fprintf(&text, "%-*s", widths[i], cell)
		}
		text.WriteString(end)
	}
	return text.String()
}
