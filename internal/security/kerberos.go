package security

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	krbconfig "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"
)

// KerberosConfig reads the krb5.conf that -Djava.security.krb5.conf names in
// $KAFKA_OPTS, or else that of $KRB5_CONFIG, or else the system's.
func KerberosConfig() (*krbconfig.Config, error) {
	path, _ := SystemProperty("java.security.krb5.conf")
	config, err := krbconfig.Load(cmp.Or(path, os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	// Only directives of Kerberos 4 are unsupported, and Debian's file has some.
	if _, skipped := errors.AsType[krbconfig.UnsupportedDirective](err); err != nil && !skipped {
		return nil, fmt.Errorf("krb5.conf: %w", err)
	}
	return config, nil
}

// KerberosKeys are a principal and the keytab that has its keys.
type KerberosKeys struct {
	Name, Realm string
	Keytab      *keytab.Keytab
}

// AnyPrincipal is the name that stands for every principal in a server's keytab.
const AnyPrincipal = "*"

// KerberosKeys reads the options principal and keyTab.
func (m LoginModule) KerberosKeys(defaultRealm string) (KerberosKeys, error) {
	name, realm, _ := strings.Cut(m.Options["principal"], "@")
	keys := KerberosKeys{Name: name, Realm: cmp.Or(realm, defaultRealm), Keytab: keytab.New()}
	path := strings.TrimPrefix(m.Options["keyTab"], "file:")
	if name == "" || path == "" || !m.Flag("useKeyTab") {
		return keys, errors.New("Krb5LoginModule needs the options useKeyTab=true, keyTab and principal")
	}
	data, err := ReadFile(path)
	if err != nil {
		return keys, fmt.Errorf("keyTab: %w", err)
	}
	if keys.Keytab.Unmarshal(data) != nil { // Its errors quote the file's bytes.
		return keys, fmt.Errorf("%s is not a keytab", path)
	}
	for _, entry := range keys.Keytab.Entries {
		if name == AnyPrincipal || entry.Principal.Realm == keys.Realm && strings.Join(entry.Principal.Components, "/") == name {
			return keys, nil
		}
	}
	return keys, fmt.Errorf("%s has no key for %s@%s", path, name, keys.Realm)
}
