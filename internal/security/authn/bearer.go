package authn

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"klamm/internal/security"
)

// bearerMechanism is OAUTHBEARER (RFC 7628) for tokens that are signed JWTs.
type bearerMechanism struct {
	keys      *keySet
	expected  jwt.Expected
	nameClaim string
	skew      time.Duration
}

// With only these, a public key can never pass for a shared secret.
var signatureAlgorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

func newBearerMechanism(s security.Settings, module security.LoginModule) (*bearerMechanism, error) {
	keys, err := newKeySet(s, module)
	return &bearerMechanism{
		keys:      keys,
		expected:  jwt.Expected{Issuer: s.Get("sasl.oauthbearer.expected.issuer"), AnyAudience: s.List("sasl.oauthbearer.expected.audience")},
		nameClaim: s.Get("sasl.oauthbearer.sub.claim.name"),
		skew:      time.Duration(number(s, "sasl.oauthbearer.clock.skew.seconds")) * time.Second,
	}, err
}

func (m *bearerMechanism) begin(Credentials, netip.Addr) Exchange { return m }

// bearerMessage skips the extensions, which only a Java plug-in could act on.
var bearerMessage = regexp.MustCompile(`^n,(?:a=([^,]*))?,\x01(?:[^\x01]+\x01)*?auth=(?i:bearer) +([^\x01]+)\x01(?:[^\x01]+\x01)*\x01$`)

func (m *bearerMechanism) Step(now time.Time, message []byte) ([]byte, *Identity, error) {
	parts := bearerMessage.FindSubmatch(message)
	if parts == nil {
		return nil, nil, errors.New("the message is not in OAUTHBEARER's form")
	}
	proved, err := m.check(now, string(parts[2]))
	if actAs := scramName.Replace(string(parts[1])); err == nil && actAs != "" && user(actAs).Principal != proved.Principal {
		return nil, nil, errActsAsOther
	}
	return []byte{}, proved, err
}

func (m *bearerMechanism) check(now time.Time, text string) (*Identity, error) {
	token, err := jwt.ParseSigned(text, signatureAlgorithms)
	if err != nil {
		return nil, errors.New("the token is not a JWT with a public key's signature")
	}
	keys, err := m.keys.find(now, token.Headers[0].KeyID)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		var claims jwt.Claims
		var all map[string]any
		if token.Claims(key, &claims, &all) == nil {
			name, _ := all[m.nameClaim].(string)
			return m.judge(now, claims, strings.TrimSpace(name))
		}
	}
	return nil, errors.New("the token is not signed by a key of the JWKS")
}

// judge looks at claims whose signature is good.
func (m *bearerMechanism) judge(now time.Time, claims jwt.Claims, name string) (*Identity, error) {
	switch err := claims.ValidateWithLeeway(m.expected.WithTime(now), m.skew); {
	case name == "" || claims.Expiry == nil || claims.IssuedAt == nil:
		return nil, fmt.Errorf("the token lacks the claim %q, exp or iat", m.nameClaim)
	case err != nil:
		return nil, fmt.Errorf("the token of %q: %w", name, err)
	case len(m.expected.AnyAudience) == 0 && len(claims.Audience) > 0:
		return nil, fmt.Errorf("the token of %q is for %q, and sasl.oauthbearer.expected.audience is not set", name, claims.Audience)
	}
	proved := user(name)
	proved.Expires = claims.Expiry.Time()
	return proved, nil
}
