package ensemble

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"

	"klamm/internal/security"
)

// login is a user of ZooKeeper's SASL.
type login struct {
	user, password string
	service        string // The server's name for itself.
}

// passwordModules are the JAAS modules from which Java takes a name and a password.
var passwordModules = []string{
	"org.apache.zookeeper.server.auth.DigestLoginModule",
	"org.apache.kafka.common.security.plain.PlainLoginModule",
	"org.apache.kafka.common.security.scram.ScramLoginModule",
}

// findLogin returns nil if the JAAS file has no section for ZooKeeper.
func findLogin() (*login, error) {
	if enabled, _ := security.SystemProperty("zookeeper.sasl.client"); strings.EqualFold(enabled, "false") {
		return nil, nil
	}
	named, _ := security.SystemProperty("zookeeper.sasl.clientconfig")
	section := cmp.Or(named, "Client")
	modules, err := security.JAASSection(section)
	switch {
	case err != nil:
		return nil, err
	case len(modules) == 0 && named != "":
		return nil, fmt.Errorf("zookeeper.sasl.clientconfig names the JAAS section %q, which is missing", named)
	case len(modules) == 0:
		return nil, nil
	case len(modules) > 1 || !slices.Contains(passwordModules, modules[0].Class):
		return nil, fmt.Errorf("the JAAS section %s has %s; Klamm logs in to ZooKeeper only by one %s, or by a client certificate",
			section, modules[len(modules)-1].Class, passwordModules[0])
	}
	service, _ := security.SystemProperty("zookeeper.sasl.client.username")
	l := &login{modules[0].Options["username"], modules[0].Options["password"], cmp.Or(service, "zookeeper")}
	if l.user == "" || l.password == "" {
		return nil, fmt.Errorf("the JAAS section %s needs a username and a password for ZooKeeper", section)
	}
	return l, nil
}

// ErrLoginRefused is a server's verdict, which trying again would not change.
var ErrLoginRefused = errors.New("ZooKeeper refused the login")

const (
	opSASL            = 102
	maxHandshakeBytes = 8 << 10
)

// afterConnect reads the server's answer to a request for a session and, if it
// grants one, logs in. The library has no SASL. It is given the answer only
// now, so none of its calls can go out before the server knows who makes them.
func (l *login) afterConnect(conn io.ReadWriter) (answer []byte, err error) {
	if answer, err = readPacket(conn); err != nil {
		return nil, err
	}
	fields := kbin.Reader{Src: answer}
	fields.Span(4 + 4 + 4) // The length, the protocol's version and the timeout.
	if expired := fields.Int64() == 0; expired {
		return answer, nil
	}
	challenge, err := l.exchange(conn, nil)
	if err != nil {
		return nil, err
	}
	response, proof, err := l.answerDigest(challenge)
	if err != nil {
		return nil, err
	}
	final, err := l.exchange(conn, response)
	if err == nil && !bytes.Equal(final, proof) {
		err = fmt.Errorf("%w: the server did not prove that it knows the password", ErrLoginRefused)
	}
	return answer, err
}

// exchange sends one SASL token and returns the server's. ZooKeeper writes
// numbers and byte strings as Kafka does.
func (l *login) exchange(conn io.ReadWriter, token []byte) ([]byte, error) {
	const callID = 0
	request := kbin.AppendBytes(kbin.AppendInt32(kbin.AppendInt32(nil, callID), opSASL), token)
	if _, err := conn.Write(kbin.AppendBytes(nil, request)); err != nil {
		return nil, err
	}
	packet, err := readPacket(conn)
	if err != nil {
		return nil, fmt.Errorf("logging in as %q: %w", l.user, err)
	}
	reply := kbin.Reader{Src: packet}
	reply.Span(4 + 4 + 8) // The length, the call's id and a zxid.
	if code, token := reply.Int32(), reply.NullableBytes(); code == 0 && len(token) > 0 {
		return token, nil
	}
	if len(token) == 0 {
		return nil, fmt.Errorf("%w: it does not offer DIGEST-MD5; give it a JAAS file with a Server section, or remove the Client section here", ErrLoginRefused)
	}
	return nil, fmt.Errorf("%w of %q; check the username and password in the JAAS file", ErrLoginRefused, l.user)
}

// readPacket returns a packet with its length.
func readPacket(conn io.Reader) ([]byte, error) {
	var length [4]byte
	if _, err := io.ReadFull(conn, length[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(length[:])
	if size > maxHandshakeBytes {
		return nil, fmt.Errorf("the server announced a handshake of %d bytes; is it a ZooKeeper, and does it expect TLS?", size)
	}
	packet := append(length[:], make([]byte, size)...)
	_, err := io.ReadFull(conn, packet[len(length):])
	return packet, err
}
