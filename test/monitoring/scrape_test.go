// Package monitoring_test watches real clusters as an operator does: through
// metrics, probes and klamm status.
package monitoring_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

// total adds up, over some brokers, the series whose name and labels begin with prefix.
func total(t *testing.T, prefix string, brokers ...*harness.Broker) (sum float64, found bool) {
	t.Helper()
	for _, b := range brokers {
		for line := range strings.Lines(scrape(t, b)) {
			blank := strings.LastIndexByte(line, ' ')
			if series := line[:blank]; series == prefix || strings.HasPrefix(series, prefix+"{") {
				value, err := strconv.ParseFloat(strings.TrimSpace(line[blank:]), 64)
				require.NoError(t, err)
				sum, found = sum+value, true
			}
		}
	}
	return sum, found
}

func scrape(t *testing.T, b *harness.Broker) string {
	t.Helper()
	status, body := b.Get(t, "/metrics")
	require.Equal(t, http.StatusOK, status, body)
	return body
}

func awaitBetween(t *testing.T, series string, low, high float64, brokers ...*harness.Broker) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s to be from %v to %v", series, low, high), func() error {
		if sum, found := total(t, series, brokers...); !found || sum < low || sum > high {
			return fmt.Errorf("it is %v (found: %v)", sum, found)
		}
		return nil
	})
}

func await(t *testing.T, series string, want float64, brokers ...*harness.Broker) {
	t.Helper()
	awaitBetween(t, series, want, want, brokers...)
}

func awaitSome(t *testing.T, series string, brokers ...*harness.Broker) {
	t.Helper()
	awaitBetween(t, series, 1, 1e18, brokers...)
}

func awaitProbe(t *testing.T, b *harness.Broker, path string, want int, says string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s of broker %d to give %d", path, b.ID, want), func() error {
		if status, body := b.Get(t, path); status != want || !strings.Contains(body, says) {
			return fmt.Errorf("it gives %d: %s", status, body)
		}
		return nil
	})
}

func awaitStatus(t *testing.T, via *harness.Broker, code int, says string, flags ...string) (stdout string) {
	t.Helper()
	command := harness.Program(append([]string{harness.Binary(t), "status", "--bootstrap-server", via.Addr}, flags...)...)
	harness.Eventually(t, "klamm status to say "+says, func() error {
		result := command.Try(t)
		if stdout = result.Stdout; result.Code != code || !strings.Contains(stdout, says) || result.Stderr != "" {
			return fmt.Errorf("it gives %+v", result)
		}
		return nil
	})
	return stdout
}
