package proc

import (
	"math/rand/v2"
	"net"
	"strconv"

	"github.com/stretchr/testify/require"
)

// Ports are drawn from below the range that the kernel hands to outgoing
// connections, so that none is taken while its server is down.
const firstPort, portCount = 15000, 15000

// FreeAddress reserves a loopback TCP address until t ends. It holds the UDP
// port of the same number, which keeps other test processes from choosing it.
func FreeAddress(t T) string {
	t.Helper()
	var address string
	Eventually(t, "a free port", func() error {
		address = "127.0.0.1:" + strconv.Itoa(firstPort+rand.IntN(portCount))
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			return err
		}
		t.Cleanup(func() { require.NoError(t, claim.Close()) })
		probe, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		return probe.Close()
	})
	return address
}
