package tier

import (
	"context"
	"slices"
	"sort"

	"klamm/kafka"
	"klamm/zkstore"
)

// pageSize is how many segments a manifest lists itself. It then moves them to a
// page, which is written once, so an upload costs little however long the log is.
const pageSize = 256

// manifest is the object that a pointer names. A page has the same shape, without pages.
type manifest struct {
	Pages    []object  `json:"pages,omitempty"`
	Segments []segment `json:"segments"`
}

// catalog is a manifest with its pages read. It never changes. The zero value
// belongs to a pointer without a manifest.
type catalog struct {
	root  object
	pages []object
	// segments has pageSize for each page, and then the manifest's own. Those at
	// the front may have expired, and their objects be gone.
	segments []segment
}

// from returns the segments that reach an offset.
func (c *catalog) from(offset kafka.Offset) []segment {
	return c.segments[sort.Search(len(c.segments), func(i int) bool { return c.segments[i].End > offset }):]
}

// loadCatalog downloads a pointer's manifest, and those pages that known lacks.
func loadCatalog(ctx context.Context, f folder, pointer zkstore.TierPointer, known *catalog) (*catalog, error) {
	root, err := getJSON[manifest](ctx, f, pointer.Manifest)
	if err != nil {
		return nil, err
	}
	c := &catalog{root: pointer.Manifest, pages: root.Pages}
	for _, name := range root.Pages {
		var page manifest
		if i := slices.Index(known.pages, name); i >= 0 {
			page.Segments = known.segments[i*pageSize:][:pageSize]
		} else if page, err = getJSON[manifest](ctx, f, name); err != nil {
			return nil, err
		} else if len(page.Segments) != pageSize {
			return nil, f.blame(name.Name, errCorrupt)
		}
		c.segments = append(c.segments, page.Segments...)
	}
	c.segments = append(c.segments, root.Segments...)
	if !c.covers(pointer.Start, pointer.End) {
		return nil, f.blame(c.root.Name, errCorrupt)
	}
	return c, nil
}

// covers reports whether the segments run from start to end without a gap.
func (c *catalog) covers(start, end kafka.Offset) bool {
	live := c.from(start)
	if len(live) == 0 || live[0].Base > start {
		return false
	}
	next := live[0].Base
	for _, s := range live {
		if s.Base != next {
			return false
		}
		next = s.End
	}
	return next == end
}

// extend uploads a manifest with one more segment, and without the pages that
// lie below the log's start.
func (c *catalog) extend(ctx context.Context, f folder, stem string, start kafka.Offset, added segment) (*catalog, error) {
	expired := len(c.segments) - len(c.from(start))
	pages := min(expired/pageSize, len(c.pages))
	if pages < len(c.pages) {
		expired = pages * pageSize
	}
	next := &catalog{pages: slices.Clone(c.pages[pages:]), segments: slices.Concat(c.segments[expired:], []segment{added})}
	own := next.segments[len(next.pages)*pageSize:]
	if len(own) == pageSize {
		page, err := putJSON(ctx, f, stem+".page", manifest{Segments: own})
		if err != nil {
			return nil, err
		}
		next.pages, own = append(next.pages, page), []segment{}
	}
	var err error
	next.root, err = putJSON(ctx, f, stem+".manifest", manifest{next.pages, own})
	return next, err
}

// listings returns the names of the manifest and its pages.
func (c *catalog) listings() (names []string) {
	if c.root.Name != "" {
		names = append(names, c.root.Name)
	}
	for _, page := range c.pages {
		names = append(names, page.Name)
	}
	return names
}

// needs returns the names of all objects that a log with this start depends on.
func (c *catalog) needs(start kafka.Offset) map[string]bool {
	needed := map[string]bool{}
	names := c.listings()
	for _, s := range c.from(start) {
		names = append(names, s.names()...)
	}
	for _, name := range names {
		needed[name] = true
	}
	return needed
}

// leftBehind returns what c needed from one start, and next does not from another.
func (c *catalog) leftBehind(start kafka.Offset, next *catalog, nextStart kafka.Offset) []string {
	kept := next.listings()
	names := slices.DeleteFunc(c.listings(), func(name string) bool { return slices.Contains(kept, name) })
	for _, s := range c.from(start) {
		if s.End > nextStart && len(next.segments) > 0 {
			break
		}
		names = append(names, s.names()...)
	}
	return names
}
