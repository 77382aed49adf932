package authn

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"klamm/internal/security"
)

// plainMechanism (RFC 4616) has the digest of each user's password, so that
// comparing takes the same time whatever the lengths.
type plainMechanism map[string][sha256.Size]byte

func newPlainMechanism(module security.LoginModule) plainMechanism {
	users := plainMechanism{}
	for option, password := range module.Options {
		if name, isUser := strings.CutPrefix(option, "user_"); isUser && name != "" && password != "" {
			users[name] = sha256.Sum256([]byte(password))
		}
	}
	return users
}

func (m plainMechanism) begin(Credentials, netip.Addr) Exchange { return m }

var errActsAsOther = errors.New("the client asks to act as another user")

func (m plainMechanism) Step(_ time.Time, message []byte) ([]byte, *Identity, error) {
	parts := strings.SplitN(string(message), "\x00", 4)
	if len(parts) != 3 {
		return nil, nil, errors.New("the message is not in PLAIN's form")
	}
	actAs, name, password := parts[0], parts[1], parts[2]
	if err := m.check(nil, name, password); err != nil {
		return nil, nil, err
	}
	if actAs != "" && actAs != name {
		return nil, nil, errActsAsOther
	}
	return []byte{}, user(name), nil
}

// check names only a user who exists: an unknown name may be a misplaced password.
func (m plainMechanism) check(_ Credentials, name, password string) error {
	expected, exists := m[name]
	given := sha256.Sum256([]byte(password))
	switch matches := subtle.ConstantTimeCompare(expected[:], given[:]) == 1; {
	case !exists:
		return errUnknownUser
	case !matches:
		return fmt.Errorf("user %q: %w", name, errWrongPassword)
	}
	return nil
}
