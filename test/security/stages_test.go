package security_test

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/security"
	"klamm/internal/wire"
	"klamm/kafka"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/test/internal/proc"
)

// byHand is a connection to the listener BRIEF that sends only what it is told to.
type byHand struct {
	net.Conn
	t *testing.T
}

func (r *rig) dialByHand(t *testing.T) byHand {
	conn, err := net.Dial("tcp", r.brief)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(proc.Patience)))
	return byHand{conn, t}
}

// swap returns false if the broker hangs up without answering.
func (c byHand) swap(frame []byte) (reply []byte, answered bool) {
	var length uint32
	_, err := c.Write(frame)
	if err == nil {
		err = binary.Read(c, binary.BigEndian, &length)
	}
	if err == nil {
		reply = make([]byte, length)
		_, err = io.ReadFull(c, reply)
	}
	require.NotErrorIs(c.t, err, os.ErrDeadlineExceeded)
	return reply, err == nil
}

// ask returns nil if the broker hangs up.
func (c byHand) ask(request kmsg.Request) kmsg.Response {
	frame, err := wire.AppendRequest(nil, request, 1, "by-hand")
	require.NoError(c.t, err)
	reply, answered := c.swap(frame)
	if !answered {
		return nil
	}
	response, err := wire.ReadResponse(reply, request, 1)
	require.NoError(c.t, err)
	return response
}

func (c byHand) isServed() bool { return c.ask(&kmsg.MetadataRequest{Version: 1}) != nil }

func (c byHand) handshake(version int16, mechanism string) kafka.ErrorCode {
	return kafka.ErrorCode(c.ask(&kmsg.SASLHandshakeRequest{Version: version, Mechanism: mechanism}).(*kmsg.SASLHandshakeResponse).ErrorCode)
}

func plainToken(user, password string) []byte { return []byte("\x00" + user + "\x00" + password) }

func (c byHand) authenticate(token []byte) *kmsg.SASLAuthenticateResponse {
	return c.ask(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: token}).(*kmsg.SASLAuthenticateResponse)
}

func (c byHand) logIn(user string) *kmsg.SASLAuthenticateResponse {
	require.Zero(c.t, c.handshake(1, "PLAIN"))
	return c.authenticate(plainToken(user, harness.PasswordOf(user)))
}

func checkStages(t *testing.T, r *rig) {
	c := r.dialByHand(t)
	require.NotNil(t, c.ask(&kmsg.ApiVersionsRequest{}))
	require.False(t, c.isServed(), "before a handshake")

	c = r.dialByHand(t)
	offer := c.ask(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "GSSAPI"}).(*kmsg.SASLHandshakeResponse)
	require.EqualValues(t, kafka.UnsupportedSASLMechanism, offer.ErrorCode)
	require.Equal(t, []string{"PLAIN"}, offer.SupportedMechanisms)
	require.False(t, c.isServed())

	for _, token := range []string{"\x00alice\x00wrong-secret", "bob\x00alice\x00alice-secret", "alice-secret", "\x00alice\x00", ""} {
		c = r.dialByHand(t)
		require.Zero(t, c.handshake(1, "PLAIN"))
		require.EqualValues(t, kafka.SASLAuthenticationFailed, c.authenticate([]byte(token)).ErrorCode, "%q", token)
		require.False(t, c.isServed(), "%q", token)
	}

	c = r.dialByHand(t)
	require.Zero(t, c.logIn("alice").ErrorCode)
	require.EqualValues(t, kafka.IllegalSASLState, c.authenticate(plainToken("bob", harness.PasswordOf("bob"))).ErrorCode)

	// After a v0 handshake, a token is a length and bytes, and so is its answer.
	for password, accepted := range map[string]bool{harness.PasswordOf("alice"): true, "wrong-secret": false} {
		c = r.dialByHand(t)
		require.Zero(t, c.handshake(0, "PLAIN"))
		reply, answered := c.swap(kbin.AppendBytes(nil, plainToken("alice", password)))
		require.Empty(t, reply)
		require.Equal(t, accepted, answered)
		require.Equal(t, accepted, c.isServed())
	}

	_, answered := r.dialByHand(t).swap(kbin.AppendInt32(nil, 512<<10+1))
	require.False(t, answered, "a stranger's large request is refused for its length alone")
}

func TestAStrangerGetsLittleTime(t *testing.T) {
	r := newRig(t, zktest.Start(t), 1)
	r.Brokers[0].Settings["klamm.authentication.timeout.ms"] = "2000"
	r.Brokers[0].Settings["listener.name.brief.plain.connections.max.reauth.ms"] = "0"
	r.start(t, harness.Klamm)
	known, chatty := r.dialByHand(t), r.dialByHand(t)
	require.Zero(t, known.logIn("alice").SessionLifetimeMillis)
	silent, err := net.Dial("tcp", r.mutual)
	require.NoError(t, err)
	harness.Eventually(t, "a stranger to be cut off", func() error {
		if chatty.ask(&kmsg.ApiVersionsRequest{}) != nil {
			return errors.New("it is still answered")
		}
		return nil
	})
	require.NoError(t, silent.SetDeadline(time.Now().Add(proc.Patience)))
	_, err = silent.Read(make([]byte, 1))
	require.ErrorIs(t, errors.Join(err, silent.Close()), io.EOF)
	require.Equal(t, kafka.IllegalSASLState, known.handshake(1, "PLAIN"), "a login that holds for good is not repeated")
	require.True(t, known.isServed())
	r.Brokers[0].AwaitOutput(t, "did not log in within 2s")
}

func checkRepeatedLogins(t *testing.T, r *rig) {
	idle, renewing, changing := r.dialByHand(t), r.dialByHand(t), r.dialByHand(t)
	for _, c := range []byHand{changing, renewing, idle} {
		require.EqualValues(t, reauthMillis, c.logIn("alice").SessionLifetimeMillis)
	}
	franz := r.briefly("alice", harness.PasswordOf("alice")).broker(t)
	harness.Eventually(t, "a login to run out", func() error {
		user, err := whoAmI(franz)
		require.NoError(t, err)
		require.Equal(t, "alice", user)
		if idle.isServed() {
			return errors.New("it still holds")
		}
		return nil
	})
	require.EqualValues(t, reauthMillis, renewing.logIn("alice").SessionLifetimeMillis)
	require.NotNil(t, renewing.ask(&kmsg.ApiVersionsRequest{}))
	require.EqualValues(t, kafka.SASLAuthenticationFailed, changing.logIn("bob").ErrorCode)
	require.False(t, changing.isServed())

	// Without connections.max.reauth.ms, a login still ends with its token.
	trust, err := security.LoadTLS(r.Authority.TrustStore(t, "PEM"))
	require.NoError(t, err)
	conn, err := tls.Dial("tcp", r.Brokers[0].Addr, trust.Client("127.0.0.1"))
	require.NoError(t, err)
	bearer := byHand{conn, t}
	require.Zero(t, bearer.handshake(1, "OAUTHBEARER"))
	granted := bearer.authenticate([]byte("n,,\x01auth=Bearer " + r.provider.Token(t, "alice", nil) + "\x01\x01"))
	require.InDelta(t, time.Hour.Milliseconds(), granted.SessionLifetimeMillis, 300_000)
	require.NoError(t, conn.Close())
}
