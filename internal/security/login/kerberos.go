package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/jcmturner/gokrb5/v8/client"
	krbconfig "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/krberror"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/kerberos"

	"klamm/internal/security"
)

// kerberosLogin keeps its tickets, so that it outlasts a short absence of the KDC.
type kerberosLogin struct {
	sasl.Mechanism
	mu     sync.Mutex // Keeps logins apart from each other and from Close.
	client *client.Client
	// begin makes the two again, from the keytab or cache as it is by then.
	begin func() error
}

func newKerberos(s security.Settings, module security.LoginModule) (sasl.Mechanism, error) {
	service := cmp.Or(module.Options["serviceName"], s.Get("sasl.kerberos.service.name"))
	if service == "" {
		return nil, errors.New("GSSAPI needs sasl.kerberos.service.name, which is usually kafka")
	}
	config, err := security.KerberosConfig()
	if err != nil {
		return nil, err
	}
	k := &kerberosLogin{}
	k.begin = func() error {
		c, err := kerberosClient(module, config)
		if err != nil {
			return err
		}
		if k.client != nil {
			k.client.Destroy()
		}
		k.Mechanism, k.client = kerberos.Auth{Client: c, Service: service}.AsMechanism(), c
		return nil
	}
	if err := k.begin(); err != nil {
		return nil, err
	}
	return k, nil
}

func kerberosClient(module security.LoginModule, config *krbconfig.Config) (*client.Client, error) {
	withoutFAST := client.DisablePAFXFAST(true) // Active Directory does not offer it.
	if module.Flag("useKeyTab") || !module.Flag("useTicketCache") {
		keys, err := module.KerberosKeys(config.LibDefaults.DefaultRealm)
		return client.NewWithKeytab(keys.Name, keys.Realm, keys.Keytab, config, withoutFAST), err
	}
	path := cmp.Or(module.Options["ticketCache"], os.Getenv("KRB5CCNAME"), fmt.Sprint("/tmp/krb5cc_", os.Getuid()))
	cache, err := credentials.LoadCCache(strings.TrimPrefix(path, "FILE:"))
	if err != nil {
		return nil, fmt.Errorf("the ticket cache: %w; run kinit with a cache that is a file", err)
	}
	return client.NewFromCCache(cache, config, withoutFAST)
}

func (*kerberosLogin) Name() string { return string(security.GSSAPI) }

func (k *kerberosLogin) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	session, token, err := k.Mechanism.Authenticate(ctx, address)
	// The key may have been replaced. An absent KDC is no reason to drop the tickets.
	if err != nil && !strings.Contains(err.Error(), krberror.NetworkingError) && k.begin() == nil {
		return k.Mechanism.Authenticate(ctx, address)
	}
	return session, token, err
}

func (k *kerberosLogin) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.client.Destroy()
}
