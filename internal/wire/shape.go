package wire

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Shape is the layout of a request's body: enough to step over it, not to
// understand it. kmsg sizes an array by the count that the sender claims, so a
// megabyte of garbage can make it allocate a hundred. Check walks the body
// first and allocates nothing.
type Shape []field

type fieldKind uint8

const (
	fixedField fieldKind = iota
	stringField
	bytesField
	numbersField
	stringsField
	structsField
)

type field struct {
	kind         fieldKind
	size         int   // Of a fixedField, or of each element of a numbersField.
	element      Shape // Of a structsField.
	since, until int16
}

var fieldsByName = map[string]field{
	"bool": {size: 1}, "i8": {size: 1}, "i16": {size: 2}, "i32": {size: 4}, "i64": {size: 8}, "uuid": {size: 16},
	"str": {kind: stringField}, "bytes": {kind: bytesField},
	"i32s": {kind: numbersField, size: 4}, "i64s": {kind: numbersField, size: 8}, "strs": {kind: stringsField}, "]": {kind: structsField},
}

// MustShape parses a layout such as "i32 [ str uuid@10+ i32s@0-4 ]@2+". Words are
// field types in wire order, brackets hold the fields of an array of structs,
// and @ limits a field to some versions. Tagged fields are left out.
func MustShape(layout string) Shape {
	open := []Shape{nil}
	for word := range strings.FieldsSeq(layout) {
		if word == "[" {
			open = append(open, nil)
			continue
		}
		name, versions, _ := strings.Cut(word, "@")
		f, known := fieldsByName[name]
		if !known {
			panic(fmt.Sprintf("unknown field type %q in %q", word, layout))
		}
		f.since, f.until = mustVersions(versions)
		if f.kind == structsField {
			f.element, open = open[len(open)-1], open[:len(open)-1]
		}
		open[len(open)-1] = append(open[len(open)-1], f)
	}
	if len(open) != 1 {
		panic(fmt.Sprintf("unclosed bracket in %q", layout))
	}
	return open[0]
}

func mustVersions(text string) (since, until int16) {
	number := func(digits string) int16 {
		n, err := strconv.ParseInt(digits, 10, 16)
		if err != nil {
			panic(err)
		}
		return int16(n)
	}
	if text == "" {
		return 0, math.MaxInt16
	}
	if first, open := strings.CutSuffix(text, "+"); open {
		return number(first), math.MaxInt16
	}
	if first, last, ranged := strings.Cut(text, "-"); ranged {
		return number(first), number(last)
	}
	return number(text), number(text)
}

// An entry of an array costs tens of bytes once decoded, however short it is on
// the wire. So a body may hold freeEntries, and one more for each bytesPerEntry
// of its size. An unknown tag becomes a map, and counts as several entries.
const (
	freeEntries   = 16384
	bytesPerEntry = 8
	entriesPerTag = 8
	maxTagBytes   = 1024 // For one struct. Kafka 3.9's requests need under 100.
)

// maxItems bounds a client's entries and listed numbers together, since the
// answer to each takes memory too. The controller's requests grow with the
// cluster, and are spared.
const maxItems = 1 << 20

// The reasons for which Check refuses a body.
var (
	ErrMalformed      = errors.New("a length or count runs past the end of the request")
	ErrTooManyEntries = errors.New("the request holds too many entries")
)

// Check returns what follows the body's last field, or an error if the body is
// not safe to decode. Kafka ignores such trailing bytes, and some clients send
// them.
func (s Shape) Check(header RequestHeader, body []byte) (trailing []byte, err error) {
	w := walker{
		r:           kbin.Reader{Src: body},
		version:     header.Version,
		flexible:    header.Flexible,
		entriesLeft: freeEntries + len(body)/bytesPerEntry,
		itemsLeft:   maxItems,
	}
	if k := header.Key; k == kmsg.LeaderAndISR || k == kmsg.UpdateMetadata || k == kmsg.StopReplica {
		w.itemsLeft = math.MaxInt
	}
	w.skipStruct(s)
	switch {
	case !w.r.Ok():
		return nil, ErrMalformed
	case !w.ok():
		return nil, ErrTooManyEntries
	}
	return w.r.Src, nil
}

type walker struct {
	r           kbin.Reader
	version     int16
	flexible    bool
	entriesLeft int
	itemsLeft   int
}

func (w *walker) ok() bool { return w.r.Ok() && w.entriesLeft >= 0 && w.itemsLeft >= 0 }

func (w *walker) count(entries int) {
	w.entriesLeft -= entries
	w.itemsLeft -= entries
}

func (w *walker) skipStruct(s Shape) {
	for i := range s {
		if f := &s[i]; f.since <= w.version && w.version <= f.until {
			w.skipField(f)
		}
	}
	if w.flexible {
		count, size := skipTags(&w.r)
		w.count(count * entriesPerTag)
		if size > maxTagBytes {
			w.entriesLeft = -1
		}
	}
}

func (w *walker) skipField(f *field) {
	switch f.kind {
	case fixedField:
		w.r.Span(f.size)
	case stringField:
		w.skipString()
	case bytesField:
		w.r.Span(w.length())
	case numbersField:
		count := w.length()
		w.itemsLeft -= count
		w.r.Span(f.size * count)
	case stringsField:
		for left := w.length(); left > 0 && w.ok(); left-- {
			w.count(1)
			w.skipString()
		}
	case structsField:
		for left := w.length(); left > 0 && w.ok(); left-- {
			w.count(1)
			w.skipStruct(f.element)
		}
	}
}

func (w *walker) skipString() {
	if w.flexible {
		w.r.Span(w.length())
	} else {
		w.r.Span(max(0, int(w.r.Int16())))
	}
}

// length reads the size of an array or byte field. Null counts as empty.
func (w *walker) length() int {
	if w.flexible {
		return max(0, int(w.r.Uvarint())-1)
	}
	return max(0, int(w.r.Int32()))
}
