package groups

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"klamm/internal/tools/internal/client"
)

func readAs(t *testing.T, content string, groups ...string) (offsetsFile, error) {
	path := filepath.Join(t.TempDir(), "offsets.csv")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	f, err := readOffsetsFile(path)
	if err == nil {
		err = f.keepGroups(groups)
	}
	return f, err
}

func TestOffsetsFilesAsPeopleSaveThem(t *testing.T) {
	want := client.Offsets{client.Named("clicks", 0): 15, client.Named("clicks", 2): 8}
	for _, content := range []string{
		"clicks,0,15\nclicks,2,8",
		"clicks,0,15\rclicks,2,8\r",
		"\ufeff\"clicks\", 0 ,15.0,,\r\n,,,\r\nclicks,2,8\r\nclicks,2,8\r\n\r\n",
		"sep=;\nclicks;0;15,00\n# clicks;1;3\nclicks;2;8\n",
		"Saved before the upgrade\n\n\tNew Offset\tTOPIC\tPartition\tNote\n\t15\tclicks\t0\tslow, late, lost\n\t8\tclicks\t2\n",
		"topic,partition,offset\nclicks,0,15\ntopic,partition,offset\nclicks,2,8\n",
		"g,clicks,0,15\nother,clicks,0,1\ng,clicks,2,8\n",
	} {
		f, err := readAs(t, content, "g")
		require.NoError(t, err, content)
		assert.Equal(t, []string{"g"}, f.groups(), content)
		assert.Equal(t, want, f.offsetsOf("g"), content)
	}
}

func TestOffsetsFilesWithoutOneMeaning(t *testing.T) {
	for content, want := range map[string]string{
		"\n":                                  "has no offsets",
		"a,0,1\n\na,0,2\n":                    "line 3: a-0 is also on line 1, with another offset",
		"a,0,1\na,1\n":                        "line 2: it has 2 values, not 3",
		"a,0\na,1,1\n":                        "line 1: it has 2 values, not 3",
		"a,0,1\na,1,1,234\n":                  "line 2: it has 4 values, not 3",
		"a,,1\n":                              `line 1: the partition is ""`,
		"a;0;1.000\n":                         `line 1: the offset is "1.000"`,
		"a,0,1.23457E+11\n":                   `the offset is "1.23457E+11"`,
		"a,0,-1\n":                            `the offset is "-1"`,
		"a,0,1\n\"a,1,1\n":                    "line 2",
		"h,a,0,1\n":                           "No reset plan for group g",
		"topic,partition,offset,new-offset\n": `line 1: the columns "offset" and "new-offset" mean the same`,
	} {
		_, err := readAs(t, content, "g")
		assert.ErrorContains(t, err, want, content)
	}
	_, err := readAs(t, "a,0,1\n", "g", "h")
	assert.ErrorContains(t, err, "needs exactly one --group")
}

func TestExportReadsBack(t *testing.T) {
	offsets := client.Offsets{client.Named("partition", 3): 1 << 60}
	for _, group := range []string{"g", `say "a, b"`, "#1", "a;b;c", "größe", "two\nlines", "topic", "sep=x"} {
		f, err := readAs(t, exportPlans([]groupPlan{{group: group, offsets: offsets}}, true))
		require.NoError(t, err, group)
		assert.Equal(t, offsets, f.offsetsOf(group), group)
	}
}

func TestTimes(t *testing.T) {
	noon := time.Date(2025, 1, 31, 12, 0, 0, 0, time.UTC)
	for _, text := range []string{"2025-01-31T12:00:00.000", "2025-01-31T12:00:00Z", "2025-01-31T13:00:00.000+01:00", "2025-01-31T04:00:00.000-0800", "2025-01-31T14:00:00+02"} {
		got, err := parseDatetime(text)
		require.NoError(t, err)
		assert.True(t, noon.Equal(got), text)
	}
	for text, want := range map[string]time.Duration{"P2DT3H4M": 51*time.Hour + 4*time.Minute, "pt0.5s": time.Second / 2, "P0D": 0} {
		got, err := subtractDuration(noon, text)
		require.NoError(t, err)
		assert.Equal(t, want, noon.Sub(got), text)
	}
	for _, text := range []string{"P", "PT", "P1M", "1h", "P999999999D"} {
		_, err := subtractDuration(noon, text)
		assert.ErrorContains(t, err, text)
	}
}
