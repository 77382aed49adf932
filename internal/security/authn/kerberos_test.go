package authn

import (
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/stretchr/testify/require"

	"klamm/internal/security"
	"klamm/internal/security/securitytest"
)

// issuer returns a first message of GSSAPI, and its session key.
type issuer func(realm string, ends time.Time, edit func(*messages.Ticket)) ([]byte, types.EncryptionKey)

// newRealm returns a broker's settings for GSSAPI, and a source of tickets for it.
func newRealm(t testing.TB) (map[string]string, issuer) {
	return newRealmWith(t, securitytest.File(t, "keytab", ""), "key")
}

// newRealmWith is newRealm with the broker's key made of a password, and written over a keytab.
func newRealmWith(t testing.TB, keytabPath, password string) (map[string]string, issuer) {
	keys, now := keytab.New(), time.Now()
	require.NoError(t, keys.AddEntry("kafka/host", "HOME", password, now, 1, etypeID.AES256_CTS_HMAC_SHA1_96))
	file, err := keys.Marshal()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(keytabPath, file, 0o600))
	t.Setenv("KRB5_CONFIG", securitytest.File(t, "krb5.conf", "includedir /etc/krb5.conf.d/\n[libdefaults]\n default_realm = HOME\n"))
	settings := map[string]string{
		"sasl.enabled.mechanisms": "GSSAPI", "listener.name.sasl_plaintext.gssapi.sasl.jaas.config": security.GSSAPI.ModuleClass() +
			` required useKeyTab=true principal="kafka/host" keyTab="` + keytabPath + `";`,
	}
	// The client claims to be of the realm HOME, whichever the ticket has.
	return settings, func(realm string, ends time.Time, edit func(*messages.Ticket)) ([]byte, types.EncryptionKey) {
		ticket, key, err := messages.NewTicket(types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, "alice"), realm,
			types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, "kafka/host"), "HOME", types.NewKrbFlags(), keys,
			etypeID.AES256_CTS_HMAC_SHA1_96, 1, now.Add(-2*time.Hour).UTC(), now.Add(-2*time.Hour).UTC(), ends.UTC(), ends.UTC())
		require.NoError(t, err)
		edit(&ticket)
		token, err := spnego.NewKRB5TokenAPREQ(client.NewWithPassword("alice", "HOME", "", nil), ticket, key, nil, nil)
		require.NoError(t, err)
		message, err := token.Marshal()
		require.NoError(t, err)
		return message, key
	}
}

// The suite "security" has a real KDC. These are the tickets that it will not issue.
func TestKerberosTickets(t *testing.T) {
	settings, issue := newRealm(t)
	l, now := listenerOf(t, settings), time.Now()
	logIn := func(message []byte, key types.EncryptionKey) (*Identity, error) {
		exchange := l.Begin(security.GSSAPI, nil, netip.MustParseAddr("127.0.0.1"))
		if _, _, err := exchange.Step(now, message); err != nil {
			return nil, err
		}
		choice, err := gssapi.NewInitiatorWrapToken([]byte{noSecurityLayer, 0, 0, 0}, key)
		require.NoError(t, err)
		message, err = choice.Marshal()
		require.NoError(t, err)
		_, proved, err := exchange.Step(now, message)
		return proved, err
	}
	whole, later := func(*messages.Ticket) {}, now.Add(time.Hour)

	message, key := issue("HOME", later, whole)
	proved, err := logIn(message, key)
	require.NoError(t, err)
	require.Equal(t, user("alice"), proved)
	_, err = logIn(message, key)
	require.ErrorContains(t, err, "used before")
	message, _ = issue("HOME", later, whole)
	_, err = logIn(message, key)
	require.ErrorContains(t, err, "checksum")
	_, err = logIn(issue("HOME", now.Add(-time.Hour), whole))
	require.ErrorContains(t, err, "expired")
	_, err = logIn(issue("ELSE", later, whole))
	require.ErrorContains(t, err, `applies to "alice@ELSE"`)
	_, err = logIn(issue("HOME", later, func(ticket *messages.Ticket) { ticket.EncPart.Cipher = []byte{1} }))
	require.ErrorContains(t, err, "damaged")
}

func TestAReplacedKeytabIsInForceWithoutAReload(t *testing.T) {
	path := securitytest.File(t, "keytab", "")
	settings, oldKey := newRealmWith(t, path, "old")
	l := listenerOf(t, settings)
	present := func(issue issuer) error {
		message, _ := issue("HOME", time.Now().Add(time.Hour), func(*messages.Ticket) {})
		_, _, err := l.Begin(security.GSSAPI, nil, netip.MustParseAddr("127.0.0.1")).Step(time.Now(), message)
		return err
	}
	require.NoError(t, present(oldKey))

	require.NoError(t, os.WriteFile(path, []byte("half written"), 0o600))
	require.ErrorContains(t, present(oldKey), "is not a keytab")

	_, newKey := newRealmWith(t, path, "new")
	require.NoError(t, present(newKey))
	require.ErrorContains(t, present(oldKey), `the ticket for "kafka/host"`)
}
