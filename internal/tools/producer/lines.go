package producer

import (
	"bytes"
	"fmt"
	"regexp"

	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/tools/internal/props"
)

// lineFormat turns a line, "[headers<TAB>][key<TAB>]value", into a record.
type lineFormat struct {
	parseKey, parseHeaders bool
	lenient                bool // A missing separator means a missing field, not an error.
	keySeparator           string
	headersDelimiter       string
	headersSeparator       *regexp.Regexp
	headerKeySeparator     string
	nullMarker             []byte // Nil if there is none.
}

func newLineFormat(p *props.Set) lineFormat {
	const unset = "\n" // No line can hold one.
	format := lineFormat{
		parseKey:           p.Bool("parse.key", false),
		parseHeaders:       p.Bool("parse.headers", false),
		lenient:            p.Bool("ignore.error", false),
		keySeparator:       p.Text("key.separator", "\t"),
		headersDelimiter:   p.Text("headers.delimiter", "\t"),
		headerKeySeparator: p.Text("headers.key.separator", ":"),
	}
	separator, marker := p.Text("headers.separator", ","), p.Text("null.marker", unset)
	if marker != unset {
		format.nullMarker = []byte(marker)
	}
	var err error
	if format.headersSeparator, err = regexp.Compile(separator); err != nil || format.headersSeparator.MatchString("") {
		p.Refuse(`headers.separator=%s: want a regular expression that takes at least one character, such as \|`, separator)
	}
	if format.keySeparator == "" || format.headersDelimiter == "" || format.headerKeySeparator == "" {
		p.Refuse("a separator cannot be empty")
	}
	if format.headersDelimiter == separator || format.headersDelimiter == format.headerKeySeparator || separator == format.headerKeySeparator {
		p.Refuse("headers.delimiter, headers.separator and headers.key.separator must all differ")
	}
	if marker == format.keySeparator || marker == format.headersDelimiter || marker == separator || marker == format.headerKeySeparator {
		p.Refuse("null.marker must differ from the separators")
	}
	return format
}

// parse keeps slices of line in the record.
func (f lineFormat) parse(line []byte, number int) (*kgo.Record, error) {
	record, rest := &kgo.Record{}, line
	if f.parseHeaders {
		headers, after, found := bytes.Cut(rest, []byte(f.headersDelimiter))
		if !found && !f.lenient {
			return nil, fmt.Errorf("No headers delimiter found on line number %d: '%s'", number, line)
		}
		if found {
			var err error
			if record.Headers, err = f.splitHeaders(headers, number); err != nil {
				return nil, err
			}
			rest = after
		}
	}
	if f.parseKey {
		key, after, found := bytes.Cut(rest, []byte(f.keySeparator))
		if !found && !f.lenient {
			return nil, fmt.Errorf("No key separator found on line number %d: '%s'", number, line)
		}
		if found {
			record.Key, rest = f.field(key), after
		}
	}
	record.Value = f.field(rest)
	return record, nil
}

func (f lineFormat) splitHeaders(text []byte, number int) ([]kgo.RecordHeader, error) {
	if f.field(text) == nil {
		return nil, nil
	}
	var headers []kgo.RecordHeader
	for _, pair := range f.headersSeparator.Split(string(text), -1) {
		if pair == "" {
			continue
		}
		key, value, found := bytes.Cut([]byte(pair), []byte(f.headerKeySeparator))
		switch {
		case !found && !f.lenient:
			return nil, fmt.Errorf("No header key separator found in pair '%s' on line number %d", pair, number)
		case !found:
			headers = append(headers, kgo.RecordHeader{Key: pair})
		case f.field(key) == nil:
			return nil, fmt.Errorf("A header's key cannot be null, and one is on line number %d", number)
		default:
			headers = append(headers, kgo.RecordHeader{Key: string(key), Value: f.field(value)})
		}
	}
	return headers, nil
}

// field gives nil for the null marker and for nothing else: a null value is a
// tombstone, and an empty one is not.
func (f lineFormat) field(text []byte) []byte {
	switch {
	case f.nullMarker != nil && bytes.Equal(text, f.nullMarker):
		return nil
	case text == nil:
		return []byte{}
	}
	return text
}
