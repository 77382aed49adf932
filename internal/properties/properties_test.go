package properties

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestParseFollowsJava(t *testing.T) {
	for text, want := range map[string][]Entry{
		"a=1\nb:2\nc 3\n d \t= 4 \ne": {{"a", "1", 1}, {"b", "2", 2}, {"c", "3", 3}, {"d", "4 ", 4}, {"e", "", 5}},
		"a==1\nb = : 2":               {{"a", "=1", 1}, {"b", ": 2", 2}},
		"# one \\\n ! two\n\na=1 # x": {{"a", "1 # x", 4}},
		"a=1,\\\r\n   2\r\nb=3\rc=4":  {{"a", "1,2", 1}, {"b", "3", 3}, {"c", "4", 4}},
		"lo\\\n  ng=\\\n#1":           {{"long", "#1", 1}},
		"a=1\\\n\nb=2\\":              {{"a", "1", 1}, {"b", "2", 3}},
		"a=c:\\\\\nb\\ \\=c=\\t\\q":   {{"a", `c:\`, 1}, {"b =c", "\tq", 2}},
		`a=\uD83D\ude00${HOME}`:       {{"a", "😀${HOME}", 1}},
		"a=\xe9\na=2":                 {{"a", "é", 1}, {"a", "2", 2}},
		"\xef\xbb\xbfa=\xc3\xa9":      {{"a", "é", 1}},
		"\xff\xfea\x00=\x001\x00":     {{"a", "1", 1}},
	} {
		got, err := Parse([]byte(text))
		require.NoError(t, err, "%q", text)
		require.Equal(t, want, got, "%q", text)
	}
}

func TestReadFileNamesTheCause(t *testing.T) {
	path := filepath.Join(t.TempDir(), "server.properties")
	for text, want := range map[string]string{
		"a=1\nlog.dirs=c:\\users":           `line 2: \u needs four hexadecimal digits, not "sers"`,
		`a=\u12`:                            `line 1: \u needs four hexadecimal digits, not "12"`,
		string(make([]byte, MaxFileSize+1)): "a properties file has at most 1048576 bytes",
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := ReadFile(path)
		require.ErrorContains(t, err, path+": "+want)
	}
}

func TestFormatRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("au0 \t\r\n\\=:#!é😀")))
		values := rapid.MapOf(text, text).Draw(t, "values")
		entries, err := Parse(Format(values))
		require.NoError(t, err)
		require.Equal(t, values, Map(entries))
	})
}
