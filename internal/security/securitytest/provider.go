package securitytest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/require"
)

// The claims iss and aud of a Provider's tokens.
const (
	Issuer   = "https://issuer.example"
	Audience = "kafka"
)

// Provider is an OAuth provider on loopback. It has its keys at /jwks, and at
// /token it grants a token to any client whose secret is Password.
type Provider struct {
	*httptest.Server
	Fetches atomic.Int32 // Of its keys.
	key     atomic.Pointer[jose.JSONWebKey]
}

// NewProvider returns a provider that runs until t ends.
func NewProvider(t T) *Provider {
	p, routes := &Provider{}, http.NewServeMux()
	p.Rotate(t)
	routes.HandleFunc("GET /jwks", func(w http.ResponseWriter, _ *http.Request) {
		p.Fetches.Add(1)
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{p.key.Load().Public()}})
	})
	routes.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		client, secret, _ := r.BasicAuth()
		if secret != Password || r.FormValue("grant_type") != "client_credentials" {
			http.Error(w, `{"error":"invalid_client","error_description":"`+secret+` is wrong"}`, http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"access_token": p.Token(t, client, nil), "token_type": "Bearer", "expires_in": 3600})
	})
	p.Server = httptest.NewServer(routes)
	t.Cleanup(p.Close)
	return p
}

// Rotate replaces the signing key.
func (p *Provider) Rotate(t T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	p.key.Store(&jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"})
}

// Token signs a token for an hour, with some claims replaced. Nil leaves one out.
func (p *Provider) Token(t T, subject string, replaced map[string]any) string {
	now := time.Now().Unix()
	claims := map[string]any{"sub": subject, "iss": Issuer, "aud": Audience, "iat": now - 3600, "exp": now + 3600}
	maps.Copy(claims, replaced)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: p.key.Load()}, nil)
	require.NoError(t, err)
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	require.NoError(t, err)
	return token
}

// Settings make a broker accept the provider's tokens.
func (p *Provider) Settings() map[string]string {
	return map[string]string{
		"sasl.oauthbearer.jwks.endpoint.url": p.URL + "/jwks",
		"sasl.oauthbearer.expected.issuer":   Issuer, "sasl.oauthbearer.expected.audience": Audience,
	}
}
