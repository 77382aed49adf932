package authn

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"strconv"
	"strings"

	"klamm/internal/security"
)

// Credentials are the secrets that brokers share through ZooKeeper.
type Credentials interface {
	// SCRAM returns a user's credential for one of the SCRAM mechanisms.
	SCRAM(name string, mechanism security.Mechanism) (Credential, bool)
	// Token returns a delegation token's password, and whom it stands for.
	Token(id string) (password string, owner Identity, found bool)
}

// Credential is what a server keeps of a SCRAM password (RFC 5802). It is enough
// to check a login, and not enough to make one.
type Credential struct {
	Salt       []byte
	Iterations int32

	storedKey, serverKey []byte
}

// The iterations that Kafka accepts for a credential.
const (
	MinIterations = 4096
	MaxIterations = 16384
)

var scramHashes = map[security.Mechanism]func() hash.Hash{security.SCRAMSHA256: sha256.New, security.SCRAMSHA512: sha512.New}

// NewCredential takes a password that the client has salted.
func NewCredential(mechanism security.Mechanism, saltedPassword, salt []byte, iterations int32) Credential {
	m := scramMechanism(mechanism)
	return Credential{
		Salt: salt, Iterations: iterations,
		storedKey: m.digest(m.sign(saltedPassword, "Client Key")), serverKey: m.sign(saltedPassword, "Server Key"),
	}
}

// FreshCredential salts a password at random.
func FreshCredential(mechanism security.Mechanism, password string, iterations int32) (Credential, error) {
	return scramMechanism(mechanism).derive(password, []byte(rand.Text()), iterations)
}

// ParseCredential reads what Encode writes.
func ParseCredential(text string) (Credential, error) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	iterations, err := strconv.ParseUint(fields["iterations"], 10, 31)
	c, sound := Credential{Iterations: int32(iterations)}, err == nil
	for name, into := range map[string]*[]byte{"salt": &c.Salt, "stored_key": &c.storedKey, "server_key": &c.serverKey} {
		*into, err = base64.StdEncoding.DecodeString(fields[name])
		sound = sound && err == nil && len(*into) > 0
	}
	if !sound {
		return Credential{}, errors.New("a credential needs salt, stored_key, server_key and iterations")
	}
	return c, nil
}

// Encode gives the form in which a user's znode has the credential.
func (c Credential) Encode() string {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("salt=%s,stored_key=%s,server_key=%s,iterations=%d", encode(c.Salt), encode(c.storedKey), encode(c.serverKey), c.Iterations)
}

func (m scramMechanism) hash() hash.Hash { return scramHashes[security.Mechanism(m)]() }

func (m scramMechanism) digest(data []byte) []byte {
	h := m.hash()
	h.Write(data)
	return h.Sum(nil)
}

func (m scramMechanism) sign(key []byte, text string) []byte {
	mac := hmac.New(m.hash, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func (m scramMechanism) derive(password string, salt []byte, iterations int32) (Credential, error) {
	salted, err := pbkdf2.Key(m.hash, password, salt, int(iterations), m.hash().Size())
	return NewCredential(security.Mechanism(m), salted, salt, iterations), err
}
