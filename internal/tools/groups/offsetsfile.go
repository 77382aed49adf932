package groups

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/kafka"
)

// offsetsFile is a CSV file of topic, partition and offset, with or without a group before them.
type offsetsFile struct {
	path      string
	hasGroups bool
	entries   []fileEntry
}

type fileEntry struct {
	fileKey
	offset kafka.Offset
	line   int
}

type fileKey struct {
	group     string
	partition kafka.TopicPartition
}

// row is a line that is not empty, without blanks around its cells or empty cells at its end.
type row struct {
	cells []string
	line  int
}

// columns says where each value stands in a row.
type columns struct{ group, topic, partition, offset, count int }

const noColumn = -1

func (f *offsetsFile) errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("%s: line %d: %s", f.path, line, fmt.Sprintf(format, args...))
}

// Excel's "CSV (Macintosh)" ends lines with a carriage return alone.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func readOffsetsFile(path string) (offsetsFile, error) {
	f := offsetsFile{path: path}
	text, err := cli.ReadText(path)
	if err != nil {
		return f, err
	}
	text = []byte(lineEnds.Replace(string(text)))
	rows, err := splitRows(text, separatorOf(text))
	if err != nil {
		return f, fmt.Errorf("%s: %w", path, err)
	}
	if err := f.readRows(rows); err != nil {
		return f, err
	}
	if len(f.entries) == 0 {
		return f, fmt.Errorf("%s has no offsets", path)
	}
	return f, nil
}

// separatorOf picks what splits the most lines into enough cells. Spreadsheets choose by locale.
func separatorOf(text []byte) rune {
	const sampleBytes = 64 << 10
	best, most := ',', 0
	for _, separator := range ",;\t|" {
		rows, _ := splitRows(text[:min(len(text), sampleBytes)], separator) // What came before a mistake is enough.
		if count := len(slices.DeleteFunc(rows, func(r row) bool { return len(r.cells) < 3 })); count > most {
			best, most = separator, count
		}
	}
	return best
}

// maxRows bounds the memory that a file of short lines can take.
const maxRows = 1_000_000

func splitRows(text []byte, separator rune) (rows []row, err error) {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.Comment, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, '#', -1, separator != '\t'
	for len(rows) <= maxRows {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return rows, err
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if line, _ := reader.FieldPos(0); len(cells) > 0 && !isSeparatorHint(cells) {
			rows = append(rows, row{cells, line})
		}
	}
	return rows, fmt.Errorf("it has more than the limit of %d rows", maxRows)
}

// isSeparatorHint knows the line "sep=;", which is written for Excel.
func isSeparatorHint(cells []string) bool { return len(cells) == 1 && cells[0] == "sep=" }

var notLetters = regexp.MustCompile(`[^a-z]`)

// headerColumns reads a row of names, in any order, among which others may stand.
func headerColumns(cells []string) (c columns, isHeader bool, err error) {
	c = columns{noColumn, noColumn, noColumn, noColumn, len(cells)}
	if !slices.ContainsFunc(cells, func(cell string) bool { return strings.Contains(strings.ToLower(cell), "partition") }) {
		return c, false, nil
	}
	places := map[string]*int{
		"group": &c.group, "groupid": &c.group, "consumergroup": &c.group, "topic": &c.topic, "partition": &c.partition,
		"offset": &c.offset, "newoffset": &c.offset, "currentoffset": &c.offset,
	}
	for i, cell := range cells {
		if place := places[notLetters.ReplaceAllString(strings.ToLower(cell), "")]; place != nil {
			if *place != noColumn {
				err = fmt.Errorf("the columns %q and %q mean the same; keep one", cells[*place], cell)
			}
			*place = i
		}
	}
	if min(c.topic, c.partition, c.offset) == noColumn {
		return c, false, nil
	}
	return c, true, err
}

// findColumns returns the layout of the file, and the rows after its header and any titles above that.
func (f *offsetsFile) findColumns(rows []row) (columns, []row, error) {
	for i, r := range rows {
		if c, isHeader, err := headerColumns(r.cells); err != nil {
			return c, nil, f.errorAt(r.line, "%v", err)
		} else if isHeader {
			return c, rows[i+1:], nil
		}
		if len(r.cells) >= 3 {
			break // More than a title.
		}
	}
	if len(rows) > 0 && len(rows[0].cells) > 3 {
		return columns{0, 1, 2, 3, 4}, rows, nil
	}
	return columns{noColumn, 0, 1, 2, 3}, rows, nil
}

// readRows lets an entry be repeated, but not contradicted.
func (f *offsetsFile) readRows(all []row) error {
	c, rows, err := f.findColumns(all)
	if err != nil {
		return err
	}
	f.hasGroups = c.group != noColumn
	seen := map[fileKey]fileEntry{}
	for _, r := range rows {
		if again, isHeader, _ := headerColumns(r.cells); isHeader && again == c {
			continue
		}
		entry, err := c.read(r)
		if err != nil {
			return f.errorAt(r.line, "%v", err)
		}
		if earlier, repeated := seen[entry.fileKey]; !repeated {
			f.entries, seen[entry.fileKey] = append(f.entries, entry), entry
		} else if earlier.offset != entry.offset {
			return f.errorAt(r.line, "%s is also on line %d, with another offset", entry.partition, earlier.line)
		}
	}
	return nil
}

func (c columns) read(r row) (fileEntry, error) {
	entry := fileEntry{line: r.line}
	if len(r.cells) > c.count || len(r.cells) <= max(c.group, c.topic, c.partition, c.offset) {
		return entry, fmt.Errorf("it has %d values, not %d; want topic,partition,offset or group,topic,partition,offset throughout", len(r.cells), c.count)
	}
	if c.group != noColumn {
		if entry.group = r.cells[c.group]; entry.group == "" {
			return entry, errors.New("the group is missing")
		}
	}
	number, badNumber := wholeNumber("partition", r.cells[c.partition], 31)
	offset, badOffset := wholeNumber("offset", r.cells[c.offset], 63)
	entry.partition, entry.offset = client.Named(r.cells[c.topic], int32(number)), kafka.Offset(offset)
	return entry, cmp.Or(kafka.CheckTopicName(entry.partition.Topic), badNumber, badOffset)
}

// Three zeros would be a thousand in some countries.
var zeroDecimals = regexp.MustCompile(`[.,]00?$`)

func wholeNumber(name, text string, bits int) (uint64, error) {
	number, err := strconv.ParseUint(zeroDecimals.ReplaceAllString(text, ""), 10, bits)
	if err != nil {
		return 0, fmt.Errorf("the %s is %q; want a whole number from 0 up, in digits alone", name, text)
	}
	return number, nil
}

// keepGroups narrows the file to the named groups, each of which must be in it. No names keep all.
func (f *offsetsFile) keepGroups(names []string) error {
	if !f.hasGroups {
		if len(names) != 1 {
			return fmt.Errorf("%s names no groups, so it needs exactly one --group", f.path)
		}
		for i := range f.entries {
			f.entries[i].group = names[0]
		}
	}
	present := f.groups()
	for _, name := range names {
		if !slices.Contains(present, name) {
			return fmt.Errorf("No reset plan for group %s found in %s", name, f.path)
		}
	}
	f.entries = slices.DeleteFunc(f.entries, func(e fileEntry) bool { return len(names) > 0 && !slices.Contains(names, e.group) })
	return nil
}

func (f *offsetsFile) groups() []string {
	names := make([]string, len(f.entries))
	for i, e := range f.entries {
		names[i] = e.group
	}
	return cli.Distinct(names)
}

// check refuses partitions that do not exist, or that are outside a sorted scope, if there is one.
func (f *offsetsFile) check(layout client.Layout, scope []kafka.TopicPartition) error {
	for _, e := range f.entries {
		if _, err := layout.Partition(e.partition); err != nil {
			return f.errorAt(e.line, "%v", err)
		}
		if _, inScope := slices.BinarySearchFunc(scope, e.partition, kafka.TopicPartition.Compare); len(scope) > 0 && !inScope {
			return f.errorAt(e.line, "%s is not in --topic; leave out the line or the flag", e.partition)
		}
	}
	return nil
}

func (f *offsetsFile) offsetsOf(group string) client.Offsets {
	offsets := client.Offsets{}
	for _, e := range f.entries {
		if e.group == group {
			offsets[e.partition] = e.offset
		}
	}
	return offsets
}
