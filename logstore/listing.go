package logstore

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"klamm/internal/logfile"
	"klamm/kafka"
	"klamm/logstore/internal/disk"
	"klamm/logstore/internal/segment"
)

// listing is the files of a partition's folder that are named for an offset.
type listing struct {
	folder *disk.Folder
	files  map[logfile.Name]bool
}

func listFolder(folder *disk.Folder) (listing, error) {
	entries, err := folder.List(folder.Path(""))
	found := listing{folder: folder, files: map[logfile.Name]bool{}}
	for _, entry := range entries {
		if name, ok := logfile.ParseName(entry.Name); ok && !entry.IsDir {
			found.files[name] = true
		}
	}
	return found, err
}

// where returns the names that match, by offset.
func (f listing) where(match func(logfile.Name) bool) []logfile.Name {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(f.files)), func(n logfile.Name) bool { return !match(n) })
	slices.SortFunc(names, func(a, b logfile.Name) int {
		return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Stage, b.Stage))
	})
	return names
}

func (f listing) of(kind logfile.Kind, stage logfile.Stage) []logfile.Name {
	return f.where(func(n logfile.Name) bool { return n.Kind == kind && n.Stage == stage })
}

func (f listing) remove(match func(logfile.Name) bool) error {
	for _, name := range f.where(match) {
		if err := f.folder.Remove(f.folder.Path(name.String())); err != nil {
			return err
		}
		delete(f.files, name)
	}
	return nil
}

func (f listing) makeLive(names ...logfile.Name) error {
	for _, name := range names {
		live := logfile.Name{Offset: name.Offset, Kind: name.Kind}
		if err := f.folder.Rename(f.folder.Path(name.String()), f.folder.Path(live.String())); err != nil {
			return err
		}
		delete(f.files, name)
		f.files[live] = true
	}
	return nil
}

// tidy finishes or undoes what a crash interrupted, so that only live files
// remain. It may itself be interrupted.
func (f listing) tidy() error {
	// A swap is complete only if none of its files is still being written.
	unfinished := kafka.Offset(math.MaxInt64)
	if cleaned := f.where(func(n logfile.Name) bool { return n.Stage == logfile.Cleaned }); len(cleaned) > 0 {
		unfinished = cleaned[0].Offset
	}
	if err := f.remove(func(n logfile.Name) bool { return n.Stage == logfile.Swap && n.Offset >= unfinished }); err != nil {
		return err
	}
	if err := f.remove(func(n logfile.Name) bool { return n.Stage == logfile.Cleaned || n.Stage == logfile.Deleted }); err != nil {
		return err
	}
	for _, swap := range f.of(logfile.Log, logfile.Swap) {
		if err := f.finishSwap(swap); err != nil {
			return err
		}
	}
	if err := f.makeLive(f.where(func(n logfile.Name) bool { return n.Stage == logfile.Swap })...); err != nil {
		return err
	}
	return f.remove(func(n logfile.Name) bool { // Indexes whose segment is gone.
		return n.Kind != logfile.Snapshot && !f.files[logfile.Name{Offset: n.Offset, Kind: logfile.Log}]
	})
}

// finishSwap puts a compacted segment in the place of those that it covers.
func (f listing) finishSwap(swap logfile.Name) error {
	s, err := segment.Open(f.folder, swap, f.files)
	if err != nil {
		return err
	}
	defer s.Retire()
	end, _, err := s.View().Seek(math.MaxInt64)
	if err != nil {
		return err
	}
	err = f.remove(func(n logfile.Name) bool {
		covered := n.Offset == swap.Offset || swap.Offset < n.Offset && n.Offset < end.Offset
		return covered && n.Stage == logfile.Live && n.Kind != logfile.Snapshot
	})
	if err != nil {
		return err
	}
	return f.makeLive(swap)
}

func (f listing) openSegments() ([]*segment.Segment, error) {
	var segments []*segment.Segment
	for _, name := range f.of(logfile.Log, logfile.Live) {
		s, err := segment.Open(f.folder, name, f.files)
		if err != nil {
			return nil, err
		}
		segments = append(segments, s)
	}
	return segments, nil
}
