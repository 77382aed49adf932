package authn

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/stretchr/testify/require"

	"klamm/internal/fuzztest"
	"klamm/internal/security"
	"klamm/internal/security/securitytest"
)

// FuzzLogins plays a client's first two SASL messages to each mechanism. Only
// the holder of a secret may get in. The same bytes also serve as rules for
// names with a name to apply them to, and as a stored credential.
func FuzzLogins(f *testing.F) {
	provider, bob, now := securitytest.NewProvider(f), newUser(f), time.Now()
	settings, issue := newRealm(f)
	for name, value := range provider.Settings() {
		settings[name] = value
	}
	settings["sasl.enabled.mechanisms"] = "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER,GSSAPI"
	l := listenerOf(f, settings)
	ticket, _ := issue("HOME", now.Add(time.Hour), func(*messages.Ticket) {})
	credential, _ := bob.SCRAM("bob", "SCRAM-SHA-256")

	f.Add("\x00alice\x00alice-secret", "")
	f.Add("n,,n=bob,r=abc", "c=biws,r=NONCE,p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=")
	f.Add("n,a=b=2Cb,n=b=2Cb,r=abc,tokenauth=true", "")
	f.Add("n,,\x01auth=Bearer "+provider.Token(f, "carol", nil)+"\x01x=y\x01\x01", "\x01")
	f.Add(string(ticket), "\x05\x04\x00\xff\x00\x0c\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00twelve bytes")
	f.Add("RULE:^CN=(.*?),OU=x$/$1/L, DEFAULT", string(securitytest.NewAuthority(f, "a,b").Certificate.RawSubject))
	f.Add("RULE:[2:$1/$2@$0](.*@HOME)s/@.*//g/L", "a/b")
	f.Add(credential.Encode(), "")

	f.Fuzz(func(t *testing.T, first, second string) {
		fuzztest.LimitAllocation(t, 256<<20)
		for _, text := range l.Mechanisms {
			exchange := l.Begin(security.Mechanism(text), bob, netip.MustParseAddr("127.0.0.1"))
			challenge, proved, err := exchange.Step(now, []byte(first))
			if err == nil && proved == nil {
				nonce, _, _ := strings.Cut(strings.TrimPrefix(string(challenge), "r="), ",")
				_, proved, err = exchange.Step(now, []byte(strings.Replace(second, "NONCE", nonce, 1)))
			}
			switch {
			case err != nil:
				require.Nil(t, proved)
			case proved == nil:
			case text == "PLAIN":
				require.True(t, strings.HasSuffix(first, "\x00alice\x00alice-secret"))
			default:
				require.Equal(t, "OAUTHBEARER User:carol", text+" "+proved.Principal)
			}
		}
		subject, _ := distinguishedName([]byte(second))
		if rules, err := parseSubjectRules(first); err == nil {
			rules.apply(subject)
		}
		if rules, err := parseKerberosRules([]string{first}); err == nil {
			_, _ = rules.apply(strings.Split(second, "/"), "HOME", "HOME")
		}
		if stored, err := ParseCredential(first); err == nil {
			again, err := ParseCredential(stored.Encode())
			require.NoError(t, err)
			require.Equal(t, stored, again)
		}
	})
}
