package api

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var update = flag.Bool("update", false, "rewrite the table of docs/compatibility.md")

func TestTheManualListsWhatIsAdvertised(t *testing.T) {
	const page, heading = "../../../docs/compatibility.md", "| Key | Request | Versions |\n"
	want := heading + "| --- | --- | --- |\n"
	for _, served := range NewServer(Parts{}).advertised {
		versions := fmt.Sprint(served.MinVersion)
		if served.MaxVersion > served.MinVersion {
			versions += fmt.Sprint(" to ", served.MaxVersion)
		}
		want += fmt.Sprintf("| %d | %s | %s |\n", served.ApiKey, kmsg.NameForKey(served.ApiKey), versions)
	}
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	table := regexp.MustCompile(regexp.QuoteMeta(heading) + `(\|.*\n)*`)
	if *update {
		text = table.ReplaceAllLiteral(text, []byte(want))
		require.NoError(t, os.WriteFile(page, text, 0o600))
	}
	require.Equal(t, want, string(table.Find(text)), "run go test ./broker/internal/api -update")
}
