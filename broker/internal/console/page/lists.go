package page

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"klamm/broker/internal/console"
)

// pageSize is the most rows that an answer has.
const pageSize = 100

// paged is one page of a longer list.
type paged[Row any] struct {
	Rows  []Row `json:"rows"`
	Total int   `json:"total"`
	First int   `json:"first"` // The index of Rows[0] in the whole list.
	Size  int   `json:"size"`
}

// pageOf cuts out the page that the parameter "page" names, counting from 1.
// A list can shrink under a viewer, so a page beyond the end gives the last.
func pageOf[Row any](v *visit, rows []Row) (paged[Row], error) {
	number, err := v.number("page", 1)
	first := int(min(max(number-1, 0), int64(max(len(rows)-1, 0)/pageSize))) * pageSize
	return paged[Row]{Rows: append([]Row{}, rows[first:min(first+pageSize, len(rows))]...), Total: len(rows), First: first, Size: pageSize}, err
}

// number reads a parameter that is a whole number from 0 up.
func (v *visit) number(name string, otherwise int64) (int64, error) {
	text := v.query.Get(name)
	if text == "" {
		return otherwise, nil
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number < 0 {
		return 0, console.Refuse(http.StatusBadRequest, "%s must be a whole number from 0 up, not %q", name, text)
	}
	return number, nil
}

// matching keeps the items whose name has the parameter "q" in it, in any case.
func matching[Item any](v *visit, items []Item, nameOf func(Item) string) []Item {
	wanted := strings.ToLower(v.query.Get("q"))
	return slices.DeleteFunc(items, func(item Item) bool { return !strings.Contains(strings.ToLower(nameOf(item)), wanted) })
}

// ranking gives the figures by which a list can be sorted.
type ranking[Row any] map[string]func(Row) float64

// sort puts the rows with the largest of a figure first. By no figure, they stay
// in the order of their names.
func (r ranking[Row]) sort(rows []Row, by string) error {
	figure, known := r[by]
	switch {
	case known:
		slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(figure(b), figure(a)) })
	case by != "":
		return console.Refuse(http.StatusBadRequest, "this list cannot be sorted by %q", by)
	}
	return nil
}

// ifKnown is null in JSON for a figure that no broker gave.
func ifKnown[T any](figure T, known bool) *T {
	if !known {
		return nil
	}
	return &figure
}
