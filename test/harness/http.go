package harness

import (
	"errors"
	"io"
	"net/http"
	"regexp"

	"github.com/stretchr/testify/require"
)

var httpURL = regexp.MustCompile(`Serving metrics and the console.*?(https?://[^\s"]+)`)

// URL returns the root of a running Klamm broker's HTTP listener. It changes
// with each start, unless klamm.http.listener is set.
func (b *Broker) URL(t T) string {
	t.Helper()
	var found []string
	b.Await(t, "the broker to log its HTTP address", func() error {
		if found = httpURL.FindStringSubmatch(b.Output()); found == nil {
			return errors.New("it has not")
		}
		return nil
	})
	return found[1]
}

// Get returns the status and the body that the broker's HTTP listener gives for a path.
func (b *Broker) Get(t T, path string) (status int, body string) {
	t.Helper()
	response, err := http.Get(b.URL(t) + path)
	require.NoError(t, err)
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode, string(text)
}
