package ensemble

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
)

// script is a server that says its packets whatever it is told.
func script(packets ...[]byte) io.ReadWriter {
	var said []byte
	for _, packet := range packets {
		said = kbin.AppendBytes(said, packet)
	}
	return struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(said), io.Discard}
}

func grant(session int64) []byte { return kbin.AppendInt64(make([]byte, 8), session) }

func token(text string) []byte { return kbin.AppendBytes(make([]byte, 16), []byte(text)) }

func TestAServerMustKnowThePassword(t *testing.T) {
	l := &login{"kafka", "secret", "zookeeper"}
	_, err := l.afterConnect(script(grant(1), token(`realm="zk-sasl-md5",nonce="abc"`), token("rspauth=00")))
	require.ErrorIs(t, err, ErrLoginRefused)
	require.ErrorContains(t, err, "did not prove")

	_, err = l.afterConnect(script(grant(1), token("something else")))
	require.ErrorContains(t, err, "not one of DIGEST-MD5")

	_, err = l.afterConnect(script(make([]byte, maxHandshakeBytes+1)))
	require.ErrorContains(t, err, "is it a ZooKeeper")
}

func TestTheNewsOfAnExpiryNeedsNoLogin(t *testing.T) {
	answer, err := (&login{}).afterConnect(script(grant(0)))
	require.NoError(t, err)
	require.Equal(t, slices.Concat([]byte{0, 0, 0, 16}, grant(0)), answer)
}
