package console_test

import (
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"klamm/broker/internal/console"
	"klamm/config"
)

func settingsWith(t *testing.T, more map[string]string) *config.Broker {
	t.Helper()
	all := map[string]string{"klamm.http.listener": "127.0.0.1:0"}
	maps.Copy(all, more)
	settings, _, err := config.FromMap(all)
	require.NoError(t, err)
	return settings
}

func serve(t *testing.T, settings *config.Broker) *console.Server {
	t.Helper()
	server, err := console.Listen(settings, zap.NewNop())
	require.NoError(t, err)
	server.Handle("GET /hello", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	var serving sync.WaitGroup
	serving.Go(func() { server.Serve(t.Context()) })
	t.Cleanup(serving.Wait)
	return server
}

func statusOf(t *testing.T, url, hostHeader string) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Host, request.Close = hostHeader, true
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode
}

func TestOnlyKnownHostNamesAreServed(t *testing.T) {
	url := serve(t, settingsWith(t, map[string]string{
		"advertised.listeners": "PLAINTEXT://kafka-1.example:9092", "klamm.http.hosts": "Console.example",
	})).URL() + "/hello"
	for _, host := range []string{"", "localhost:80", "[::1]:80", "kafka-1.example:9980", "console.EXAMPLE."} {
		require.Equal(t, http.StatusOK, statusOf(t, url, host), host)
	}
	for _, host := range []string{"other.example", "localhost.other.example", "127.0.0.1.other.example:80"} {
		require.Equal(t, http.StatusMisdirectedRequest, statusOf(t, url, host), host)
	}
	url = serve(t, settingsWith(t, map[string]string{"klamm.http.hosts": "*"})).URL() + "/hello"
	require.Equal(t, http.StatusOK, statusOf(t, url, "other.example"))
}

func TestOnlyTheDefaultAddressGivesWay(t *testing.T) {
	taken := strings.TrimPrefix(serve(t, settingsWith(t, nil)).URL(), "http://")
	settings := settingsWith(t, map[string]string{"klamm.http.listener": taken})
	_, err := console.Listen(settings, zap.NewNop())
	require.ErrorContains(t, err, "klamm.http.listener")

	settings.HTTP.AnyPortWillDo = true
	require.Equal(t, http.StatusOK, statusOf(t, serve(t, settings).URL()+"/hello", ""))

	defaults, _, err := config.FromMap(nil)
	require.NoError(t, err)
	host, _, err := net.SplitHostPort(defaults.HTTP.Address)
	require.NoError(t, err)
	require.True(t, net.ParseIP(host).IsLoopback())
	require.True(t, defaults.HTTP.AnyPortWillDo)
}

func TestProfilesLeaveOutTheCommandLine(t *testing.T) {
	server := serve(t, settingsWith(t, nil))
	server.Handle("GET /debug/pprof/", console.Profiles())
	require.Equal(t, http.StatusOK, statusOf(t, server.URL()+"/debug/pprof/mutex", ""))
	require.Equal(t, http.StatusNotFound, statusOf(t, server.URL()+"/debug/pprof/cmdline", ""))
}
