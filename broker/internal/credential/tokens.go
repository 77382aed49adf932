package credential

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"klamm/config"
	"klamm/internal/security/authn"
	"klamm/kafka"
	"klamm/zkstore"
)

// Token is a delegation token with the proof of holding it.
type Token struct {
	zkstore.Token
	HMAC []byte
}

// Involves reports whether a principal owns the token, asked for it or may renew it.
func (t Token) Involves(principal string) bool {
	return principal == t.Requester || mayRenew(t.Token, principal)
}

func mayRenew(t zkstore.Token, principal string) bool {
	return principal == t.Owner || slices.Contains(t.Renewers, principal)
}

// Tokens are the delegation tokens. There are none unless Enabled.
type Tokens struct {
	mirror[Token] // By id.
	settings      config.Security
}

// NewTokens returns tokens that have yet to be loaded.
func NewTokens(settings config.Security, logger *zap.Logger) *Tokens {
	t := &Tokens{settings: settings}
	t.logger, t.list, t.notices, t.read = logger, (*zkstore.Store).TokenIDs, (*zkstore.Store).TokenChanges, t.readTokens
	return t
}

// Enabled reports whether the broker has the secret that tokens need.
func (t *Tokens) Enabled() bool { return t.settings.TokenSecret != "" }

// Watch implements member.Mirror.
func (t *Tokens) Watch(store *zkstore.Store, changed func()) error {
	return store.WatchTokenChanges(changed)
}

func (t *Tokens) readTokens(store *zkstore.Store, ids []string) (map[string]Token, []*zkstore.BadNodeError, error) {
	stored, damaged, err := store.Tokens(ids)
	tokens := map[string]Token{}
	for _, token := range stored {
		tokens[token.ID] = t.signed(token)
	}
	return tokens, damaged, err
}

func (t *Tokens) signed(token zkstore.Token) Token {
	mac := hmac.New(sha512.New, []byte(t.settings.TokenSecret))
	mac.Write([]byte(token.ID))
	return Token{token, mac.Sum(nil)}
}

// Token implements authn.Credentials.
func (t *Tokens) Token(id string) (password string, owner authn.Identity, found bool) {
	token, found := t.all()[id]
	return base64.StdEncoding.EncodeToString(token.HMAC), authn.Identity{Principal: token.Owner, Expires: token.Expires, ByToken: true}, found
}

// List returns every token, the oldest first.
func (t *Tokens) List() []Token {
	return slices.SortedFunc(maps.Values(t.all()), func(a, b Token) int { return cmp.Or(a.Issued.Compare(b.Issued), cmp.Compare(a.ID, b.ID)) })
}

// Create issues a token for the principals that wanted has. Its lifetime is the
// longest allowed, unless a positive one is given that is shorter.
func (t *Tokens) Create(store *zkstore.Store, now time.Time, wanted zkstore.Token, lifetime time.Duration) (Token, error) {
	if lifetime <= 0 || lifetime > t.settings.TokenMaxLifetime {
		lifetime = t.settings.TokenMaxLifetime
	}
	id, err := kafka.NewTopicID(rand.Reader) // Both are UUIDs in Kafka's form.
	wanted.ID, wanted.Issued = id.String(), now
	wanted.Ends, wanted.Expires = now.Add(lifetime), now.Add(min(lifetime, t.settings.TokenRenewalPeriod))
	if err == nil {
		err = store.CreateToken(wanted)
	}
	if err != nil {
		return Token{}, err
	}
	return t.signed(wanted), t.Follow(store)
}

// SetExpiry has the token with an HMAC expire after a period, or at the end of
// its lifetime if that comes first. A negative period deletes it.
func (t *Tokens) SetExpiry(store *zkstore.Store, now time.Time, principal string, mac []byte, period time.Duration) (expires time.Time, err error) {
	if err := t.Follow(store); err != nil { // Another broker may just have issued it.
		return expires, err
	}
	tokens := t.List()
	i := slices.IndexFunc(tokens, func(token Token) bool { return hmac.Equal(token.HMAC, mac) })
	if i < 0 {
		return expires, kafka.DelegationTokenNotFound
	}
	err = store.UpdateToken(tokens[i].ID, func(token *zkstore.Token) (keep bool, err error) {
		if !mayRenew(*token, principal) {
			return false, kafka.DelegationTokenOwnerMismatch
		} else if period >= 0 && hasExpired(*token, now) {
			return false, kafka.DelegationTokenExpired
		}
		expires = now.Add(min(max(period, 0), token.Ends.Sub(now)))
		token.Expires = expires
		return period >= 0, nil
	})
	if errors.Is(err, zkstore.ErrNoNode) {
		err = kafka.DelegationTokenNotFound
	}
	if err != nil {
		return expires, err
	}
	return expires, t.Follow(store)
}

func hasExpired(token zkstore.Token, now time.Time) bool {
	return now.After(token.Expires) || now.After(token.Ends)
}

// noticeLifetime is how long a notice stays for every broker to see.
const noticeLifetime = 15 * time.Minute

// Sweep deletes the tokens that have expired, and old notices.
func (t *Tokens) Sweep(store *zkstore.Store, now time.Time) error {
	for _, token := range t.List() {
		if !hasExpired(token.Token, now) {
			continue
		}
		err := store.UpdateToken(token.ID, func(stored *zkstore.Token) (keep bool, err error) { return !hasExpired(*stored, now), nil })
		if err != nil && !errors.Is(err, zkstore.ErrNoNode) {
			return err
		}
	}
	return store.PurgeTokenChanges(now.Add(-noticeLifetime))
}
