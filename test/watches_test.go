package test

import (
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

func TestDeletedTopicsLeaveNoWatches(t *testing.T) {
	c := harness.StartCluster(t, nil, harness.Klamm)
	watched := func() string {
		conn, err := net.Dial("tcp", c.ZooKeeper.Addr)
		require.NoError(t, err)
		defer conn.Close()
		_, err = fmt.Fprint(conn, "wchp")
		require.NoError(t, err)
		paths, err := io.ReadAll(conn)
		require.NoError(t, err)
		return string(paths)
	}
	c.CreateTopic(t, "brief", nil, []int32{0})
	require.Contains(t, watched(), "/brokers/topics/brief\n")
	c.DeleteTopic(t, "brief")
	c.AwaitDeleted(t, "brief")
	c.CreateTopic(t, "later", nil, []int32{0}) // The controller has by now seen all that came before.
	require.NotContains(t, watched(), "/brokers/topics/brief\n")
}
