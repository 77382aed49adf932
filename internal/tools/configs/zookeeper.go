package configs

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"klamm/internal/properties"
	"klamm/internal/security"
	"klamm/internal/security/authn"
	"klamm/zkstore"
)

const zooKeeperWait = 5 * time.Second

// storeCredentials writes to ZooKeeper itself. Brokers that log in to each other
// by SCRAM cannot start until their user is there.
func (t *tool) storeCredentials(ctx context.Context, user string, wanted *credentialChange) error {
	settings, err := t.zooKeeperSecurity()
	if err != nil {
		return err
	}
	ensemble, err := zkstore.NewEnsemble(t.cmd.Flag("zookeeper").Value.String(), zkstore.EnsembleOptions{
		SessionTimeout: 6 * zooKeeperWait, ConnectionTimeout: zooKeeperWait, Security: settings,
	})
	if err != nil {
		return err
	}
	store, err := ensemble.Connect(ctx)
	if err != nil {
		return err
	}
	defer store.Close()
	defer context.AfterFunc(ctx, store.Close)()
	if err := store.CreateBasePaths(); err != nil {
		return err
	}
	if err := store.UpdateConfig(zkstore.UserEntity(user), wanted.edit); err != nil {
		return err
	}
	fmt.Fprintf(t.cmd.OutOrStdout(), "Completed updating config for entity: user-principal '%s'.\n", user)
	return nil
}

// zooKeeperSecurity protects the new znodes if the tool has an identity, as Kafka's does.
func (t *tool) zooKeeperSecurity() (map[string]string, error) {
	settings := map[string]string{}
	if file := t.cmd.Flag("zk-tls-config-file"); file.Changed {
		entries, err := properties.ReadFile(file.Value.String())
		if err != nil {
			return nil, err
		}
		settings = properties.Map(entries)
	}
	logins, err := security.JAASSection("Client")
	settings["zookeeper.set.acl"] = strconv.FormatBool(len(logins) > 0 || settings["zookeeper.ssl.keystore.location"] != "")
	return settings, err
}

func (c *credentialChange) edit(stored map[string]string) error {
	for _, each := range c.remove {
		if _, set := stored[each.Mechanism.String()]; !set {
			return fmt.Errorf("Invalid config(s): %s", each.Mechanism)
		}
		delete(stored, each.Mechanism.String())
	}
	for _, each := range c.set {
		credential, err := authn.FreshCredential(security.Mechanism(each.Mechanism.String()), each.Password, each.Iterations)
		if err != nil {
			return err
		}
		stored[each.Mechanism.String()] = credential.Encode()
	}
	return nil
}
