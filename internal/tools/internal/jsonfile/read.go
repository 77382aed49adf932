// Package jsonfile reads the JSON files that operators hand to tools.
//
// What has one plain meaning is accepted: a byte order mark, UTF-16 after one,
// comments, trailing commas, a number in quotes. What has none or two is
// refused with the file and line: an unknown, missing or repeated key, or a
// value of the wrong kind. Nothing is ever read as zero by default.
package jsonfile

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"

	"klamm/internal/tools/internal/cli"
)

// The limits on a file, besides its size. A plan for 200,000 partitions has about 2,200,000 values.
const (
	maxDepth  = 32
	maxValues = 4_000_000
)

type document struct {
	path string
	text []byte
}

func (d *document) lineAt(offset int) int { return 1 + bytes.Count(d.text[:offset], []byte("\n")) }

func (d *document) errorAt(offset int, message string) error {
	return fmt.Errorf("%s: line %d: %s", d.path, d.lineAt(offset), message)
}

// Read parses a file and returns its top value.
func Read(path string) (Value, error) {
	text, err := cli.ReadText(path)
	if err != nil {
		return Value{}, err
	}
	return parse(&document{path, text})
}

// ReadReport is Read for a file that may also be a tool's saved output. If it
// starts with the line first, its value is what follows the heading.
func ReadReport(path, first, heading string) (value Value, isReport bool, err error) {
	text, err := cli.ReadText(path)
	if err != nil {
		return Value{}, false, err
	}
	before, after, found := bytes.Cut(text, []byte("\n"+heading))
	if isReport = found && bytes.HasPrefix(bytes.TrimSpace(before), []byte(first)); isReport {
		// The lines keep their numbers.
		text = append(bytes.Repeat([]byte("\n"), bytes.Count(before, []byte("\n"))+1), after...)
	}
	value, err = parse(&document{path, text})
	return value, isReport, err
}

func parse(d *document) (Value, error) {
	if len(bytes.TrimSpace(d.text)) == 0 {
		return Value{}, fmt.Errorf("%s is empty", d.path)
	}
	d.text = append(d.text, '\n') // Ends a comment on the last line.
	if err := d.checkShape(); err != nil {
		return Value{}, err
	}
	root, err := hujson.Parse(d.text)
	if err != nil {
		return Value{}, fmt.Errorf("%s: %s", d.path, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	return Value{d, &root, "the file"}, nil
}

// checkShape comes before the parser, which has no limits of its own, and
// which reports a lost quote only where the damage that follows stops it.
func (d *document) checkShape() error {
	depth, values := 0, 0
	for at := 0; at < len(d.text); {
		rest := d.text[at:]
		length := 1
		switch {
		case rest[0] == '"':
			if length = stringLength(rest); length == 0 {
				return d.errorAt(at, "a string is not closed")
			}
		case bytes.HasPrefix(rest, []byte("//")):
			length = bytes.IndexByte(rest, '\n')
		case bytes.HasPrefix(rest, []byte("/*")):
			comment, _, _ := bytes.Cut(rest[2:], []byte("*/"))
			length = len("/*") + len(comment) + len("*/")
		case rest[0] == '[' || rest[0] == '{':
			if depth, values = depth+1, values+1; depth > maxDepth {
				return d.errorAt(at, fmt.Sprintf("it is nested deeper than the limit of %d", maxDepth))
			}
		case rest[0] == ']' || rest[0] == '}':
			depth--
		case rest[0] == ',':
			if values++; values > maxValues {
				return d.errorAt(at, fmt.Sprintf("it has more than the limit of %d values", maxValues))
			}
		}
		at += length
	}
	return nil
}

// stringLength measures the string that text starts with, or gives 0 if its line ends first.
func stringLength(text []byte) int {
	for i := 1; i < len(text) && text[i] != '\n'; i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return 0
}
