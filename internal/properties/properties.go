// Package properties reads and writes Java's .properties format, which Kafka
// uses for broker settings, client settings and meta.properties. It also has the
// forms in which settings' lists and numbers are written, and shown in messages.
//
// A file means here what it means to java.util.Properties. The one addition is
// that a byte order mark selects its encoding; without one it is ISO-8859-1.
package properties

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize is the size of the largest file that is accepted.
const MaxFileSize = 1 << 20

// blanks are the characters that Java skips around keys and separators.
const blanks = " \t\f"

var lineEnd = regexp.MustCompile("\r\n|\r|\n")

// Entry is one key and its value. Trailing blanks are part of the value.
type Entry struct {
	Key   string
	Value string
	Line  int // Where the entry starts, counted from 1.
}

// ReadFile parses the file at path. Its errors name the file.
func ReadFile(path string) ([]Entry, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	entries, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return entries, nil
}

// Parse returns the entries of a file in order, repeated keys included.
func Parse(data []byte) ([]Entry, error) {
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("a properties file has at most %d bytes", MaxFileSize)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(charmap.ISO8859_1.NewDecoder()), data)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	lines := lineEnd.Split(string(text), -1)
	for next := 0; next < len(lines); {
		logical, used := joinContinued(lines[next:])
		if logical != "" {
			entry, err := parseEntry(logical)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", next+1, err)
			}
			entry.Line = next + 1
			entries = append(entries, entry)
		}
		next += used
	}
	return entries, nil
}

// Map gives each key its last value.
func Map(entries []Entry) map[string]string {
	values := make(map[string]string, len(entries))
	for _, entry := range entries {
		values[entry.Key] = entry.Value
	}
	return values
}

// joinContinued returns the logical line that starts lines, which is empty for
// a comment, and how many lines it spans.
func joinContinued(lines []string) (logical string, used int) {
	var joined strings.Builder
	for _, line := range lines {
		used++
		line = strings.TrimLeft(line, blanks)
		if joined.Len() == 0 && (strings.HasPrefix(line, "#") || strings.HasPrefix(line, "!")) {
			break
		}
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 0 {
			joined.WriteString(line)
			break
		}
		joined.WriteString(line[:len(line)-1])
	}
	return joined.String(), used
}

func parseEntry(line string) (Entry, error) {
	keyEnd := 0
	for keyEnd < len(line) && strings.IndexByte("=:"+blanks, line[keyEnd]) < 0 {
		if line[keyEnd] == '\\' {
			keyEnd++
		}
		keyEnd++
	}
	rest := strings.TrimLeft(line[keyEnd:], blanks)
	if strings.HasPrefix(rest, "=") || strings.HasPrefix(rest, ":") {
		rest = strings.TrimLeft(rest[1:], blanks)
	}
	key, err := unescape(line[:keyEnd])
	if err != nil {
		return Entry{}, err
	}
	value, err := unescape(rest)
	return Entry{Key: key, Value: value}, err
}

var controlEscapes = map[uint16]uint16{'t': '\t', 'n': '\n', 'r': '\r', 'f': '\f'}

// unescape works in UTF-16, since two \u escapes may make one character.
// joinContinued has made sure that text does not end in a lone backslash.
func unescape(text string) (string, error) {
	in := utf16.Encode([]rune(text))
	out := make([]uint16, 0, len(in))
	for i := 0; i < len(in); i++ {
		unit := in[i]
		if unit == '\\' {
			i++
			unit = in[i]
			if control, ok := controlEscapes[unit]; ok {
				unit = control
			} else if unit == 'u' {
				digits := string(utf16.Decode(in[i+1 : min(i+5, len(in))]))
				code, err := strconv.ParseUint(digits, 16, 16)
				if err != nil || len(digits) != 4 {
					return "", fmt.Errorf(`\u needs four hexadecimal digits, not %q; write a backslash as \\`, digits)
				}
				unit = uint16(code)
				i += 4
			}
		}
		out = append(out, unit)
	}
	return string(utf16.Decode(out)), nil
}
