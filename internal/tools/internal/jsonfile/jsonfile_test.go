package jsonfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"golang.org/x/text/encoding/unicode"
	"klamm/internal/tools/internal/cli"
)

// readSizes reads {"items":[{"name":TEXT,"size":INT}]}.
func readSizes(t *testing.T, content string) (map[string]int64, error) {
	path := filepath.Join(t.TempDir(), "f.json")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	root, err := Read(path)
	if err != nil {
		return nil, err
	}
	items, err := root.VersionedList("items")
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	for _, item := range items {
		fields, err := item.Object([]string{"name", "size"})
		if err != nil {
			return nil, err
		}
		name, err := fields["name"].Text()
		if err != nil {
			return nil, err
		}
		if sizes[name], err = fields["size"].Int(0, 1<<62); err != nil {
			return nil, err
		}
	}
	return sizes, nil
}

func TestOrdinaryFilesReadAlike(t *testing.T) {
	const clean = "{\"version\": 1,\n\"items\": [{\"name\": \"a\\\"//[\", \"size\": 9007199254740993}]}\n"
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		return encoded
	}
	for name, content := range map[string]string{
		"clean":           clean,
		"Notepad":         "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"PowerShell":      utf16(unicode.LittleEndian),
		"big-endian":      utf16(unicode.BigEndian),
		"comments":        "/* it's \"odd\n[ */" + clean + `// the " end`,
		"trailing commas": strings.Replace(clean, "}]}", ",},],}", 1),
		"no version":      strings.Replace(clean, `"version": 1,`, "", 1),
		"decimal point":   strings.Replace(clean, "993", "993.0", 1),
		"quoted number":   strings.Replace(clean, "9007199254740993", `"9007199254740993"`, 1),
	} {
		sizes, err := readSizes(t, content)
		require.NoError(t, err, name)
		require.Equal(t, map[string]int64{`a"//[`: 9007199254740993}, sizes, name)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	item := func(members string) string { return "{\"items\": [\n{" + members + "}\n]}" }
	for want, content := range map[string]string{
		"f.json is empty":                           " \n",
		"f.json: line 2: a string is not closed":    item(`"name: "a", "size": 1`),
		"f.json: line 2, column 14: invalid char":   item(`"name": "a" "size": 1`),
		"after top-level value":                     item(`"name": "a", "size": 1`) + "{}",
		"parsing comment":                           "{/* ",
		`line 2: unknown key "sizes"`:               item(`"name": "a", "sizes": 1`),
		`line 2: an entry of "items" has no "size"`: item(`"name": "a"`),
		`line 3: key "size" is also on line 2`:      item("\"name\": \"a\", \"size\": 1,\n\"size\": 2"),
		`"name" must be a string`:                   item(`"name": 1, "size": 1`),
		`and is "null"`:                             item(`"name": "a", "size": null`),
		`and is "1.5"`:                              item(`"name": "a", "size": 1.5`),
		`and is "-1"`:                               item(`"name": "a", "size": -1`),
		`and is "[1]"`:                              item(`"name": "a", "size": [1]`),
		`"version" must be 1`:                       `{"version": 2, "items": []}`,
		`"items" is empty`:                          `{"items": []}`,
		`"items" must be a list`:                    `{"items": {}}`,
		"the file must be an object":                `[]`,
		"nested deeper than the limit of 32":        strings.Repeat("[", 1<<20),
		"more than the limit of 4000000 values":     "[" + strings.Repeat("0,", maxValues),
		"larger than the limit of 64 MiB":           strings.Repeat(" ", cli.MaxFileBytes+1),
	} {
		_, err := readSizes(t, content)
		require.ErrorContains(t, err, want)
	}
}
