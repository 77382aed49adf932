package login

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"klamm/internal/security"
)

// ErrNoToken is an OAuth provider's refusal, which asking again would not change.
var ErrNoToken = errors.New("it refused the client's credentials")

// bearer gets tokens with OAuth's client credentials grant, or from a file (KIP-768).
type bearer struct {
	endpoint security.Endpoint
	grant    clientcredentials.Config

	mu      sync.Mutex
	token   string
	renewAt time.Time
}

func newBearer(s security.Settings, module security.LoginModule) (sasl.Mechanism, error) {
	endpoint, err := security.OAuthEndpoint(s, "sasl.oauthbearer.token.endpoint.url", module)
	if err != nil {
		return nil, err
	}
	b := &bearer{endpoint: endpoint, grant: clientcredentials.Config{
		ClientID: module.Options["clientId"], ClientSecret: module.Options["clientSecret"],
		Scopes: strings.Fields(module.Options["scope"]), TokenURL: endpoint.URL.String(), AuthStyle: oauth2.AuthStyleInHeader,
	}}
	if endpoint.Client != nil && (b.grant.ClientID == "" || b.grant.ClientSecret == "") {
		return nil, errors.New(module.Class + " needs the options clientId and clientSecret")
	}
	extensions := map[string]string{}
	for option, value := range module.Options {
		if name, isExtension := strings.CutPrefix(option, "extension_"); isExtension {
			extensions[name] = value
		}
	}
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		token, err := b.current(ctx)
		return oauth.Auth{Token: token, Extensions: extensions}, err
	}), nil
}

func (b *bearer) current(ctx context.Context) (string, error) {
	if b.endpoint.Client == nil {
		token, err := security.ReadFile(b.endpoint.URL.Path)
		return strings.TrimSpace(string(token)), err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Now().Before(b.renewAt) {
		return b.token, nil
	}
	granted, err := b.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, b.endpoint.Client))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // Its text has the reply, which may echo the secret.
		err = errors.New("it failed")
		if refusal.Response.StatusCode < http.StatusInternalServerError {
			err = ErrNoToken
		}
		return "", fmt.Errorf("asking %s for a token: %w: %s", b.endpoint.URL.Redacted(), err, refusal.Response.Status)
	} else if err != nil {
		return "", err
	}
	// A token whose lifetime is not given is used once.
	b.token, b.renewAt = granted.AccessToken, time.Now().Add(time.Until(granted.Expiry)/5*4)
	return b.token, nil
}
