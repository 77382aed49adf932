package authn

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"klamm/internal/security"
)

// scramMechanism is RFC 5802 without channel binding. It is written out here for
// the two ways in which Kafka's clients stray from it, which no library allows:
// delegation tokens, and the nonce of librdkafka before 2.6.1.
type scramMechanism security.Mechanism

var (
	clientFirst = regexp.MustCompile(`^([ny],(?:a=([^,]+))?,)(n=([^,]+),r=([!-+\--~]+)((?:,[^,]+)*))$`)
	clientFinal = regexp.MustCompile(`^(c=([^,]+),r=([^,]+)(?:,[^,]+)*),p=([^,]+)$`)
	scramName   = strings.NewReplacer("=2C", ",", "=3D", "=")

	errNotSCRAM = errors.New("the message is not in SCRAM's form")
	decoyKey    = []byte(rand.Text())
)

type scramExchange struct {
	scramMechanism
	known Credentials

	// These are set by the first message.
	header, nonce, transcript string
	credential                Credential
	claimed                   *Identity
	doomed                    error // Why no proof will do.
}

func (m scramMechanism) begin(known Credentials, _ netip.Addr) Exchange {
	return &scramExchange{scramMechanism: m, known: known}
}

func (e *scramExchange) Step(now time.Time, message []byte) ([]byte, *Identity, error) {
	if e.transcript == "" {
		challenge, err := e.challenge(now, string(message))
		return challenge, nil, err
	}
	parts := clientFinal.FindStringSubmatch(string(message))
	if parts == nil {
		return nil, nil, errNotSCRAM
	}
	withoutProof, binding, nonce := parts[1], parts[2], parts[3]
	proof, err := base64.StdEncoding.DecodeString(parts[4])
	// Old librdkafka puts its own nonce in front once more.
	if err != nil || len(proof) != e.hash().Size() || !strings.HasSuffix(nonce, e.nonce) ||
		binding != base64.StdEncoding.EncodeToString([]byte(e.header)) {
		return nil, nil, errNotSCRAM
	}
	transcript := e.transcript + "," + withoutProof
	subtle.XORBytes(proof, proof, e.sign(e.credential.storedKey, transcript))
	if !hmac.Equal(e.digest(proof), e.credential.storedKey) || e.doomed != nil {
		return nil, nil, cmp.Or(e.doomed, fmt.Errorf("%q: %w", e.claimed.Principal, errWrongPassword))
	}
	return base64.StdEncoding.AppendEncode([]byte("v="), e.sign(e.credential.serverKey, transcript)), e.claimed, nil
}

func (e *scramExchange) challenge(now time.Time, message string) ([]byte, error) {
	parts := clientFirst.FindStringSubmatch(message)
	if parts == nil {
		return nil, errNotSCRAM
	}
	actAs, bare, name, nonce, extensions := parts[2], parts[3], parts[4], parts[5], parts[6]
	if actAs != "" && actAs != name {
		return nil, errActsAsOther
	}
	name = scramName.Replace(name)
	if e.claimed = user(name); strings.Contains(strings.ToLower(extensions)+",", ",tokenauth=true,") {
		e.doomed = e.findToken(now, name)
	} else {
		e.credential, e.doomed = e.find(e.known, name)
	}
	e.header, e.nonce = parts[1], nonce+rand.Text()
	challenge := fmt.Sprintf("r=%s,s=%s,i=%d", e.nonce, base64.StdEncoding.EncodeToString(e.credential.Salt), e.credential.Iterations)
	e.transcript = bare + "," + challenge
	return []byte(challenge), nil
}

// decoy stands in for a credential that does not exist, so that a stranger cannot
// tell who does by when the login fails.
func (m scramMechanism) decoy(name string) Credential {
	// Kafka's tools spell a salt as 130 bits in base 36.
	bits := new(big.Int).SetBytes(m.sign(decoyKey, name)[:17])
	return Credential{Salt: []byte(bits.Rsh(bits, 6).Text(36)), Iterations: MinIterations}
}

func (m scramMechanism) find(known Credentials, name string) (Credential, error) {
	if credential, exists := known.SCRAM(name, security.Mechanism(m)); exists {
		return credential, nil
	}
	return m.decoy(name), errUnknownUser
}

func (e *scramExchange) findToken(now time.Time, id string) (err error) {
	e.credential = e.decoy(id)
	password, owner, exists := e.known.Token(id)
	if !exists {
		return errors.New("the delegation token is unknown")
	} else if !now.Before(owner.Expires) {
		return fmt.Errorf("the delegation token %q has expired", id)
	}
	e.claimed = &owner
	e.credential, err = e.derive(password, e.credential.Salt, MinIterations)
	return err
}

func (m scramMechanism) check(known Credentials, name, password string) error {
	expected, unknown := m.find(known, name)
	given, err := m.derive(password, expected.Salt, expected.Iterations)
	if !hmac.Equal(given.storedKey, expected.storedKey) {
		err = errWrongPassword
	}
	return cmp.Or(unknown, err)
}
