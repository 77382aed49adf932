package zookeeper_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

func TestBrokerAndToolsOnASecuredZooKeeper(t *testing.T) {
	zooKeeper := zktest.StartSecured(t)
	c := harness.NewClusterOnSecured(t, zooKeeper, nil)
	c.Start(t, harness.Klamm)
	c.CreateTopic(t, "orders", nil, []int32{0})
	member := c.Brokers[0]
	plain := strings.Replace(c.Connect, zooKeeper.TLSAddr, zooKeeper.Addr, 1)

	t.Run("the shell", func(t *testing.T) {
		anonymous := harness.Script(t, "zookeeper-shell.sh", plain, "ls", "/brokers/topics")
		require.Contains(t, anonymous.Run(t), "[orders]")

		secret := harness.Script(t, "zookeeper-shell.sh", plain, "ls", "/config/users")
		refused := secret.Try(t)
		require.Equal(t, 1, refused.Code)
		require.Contains(t, refused.Stderr, "ACL does not allow it")
		secret.Env = append(secret.Env, "KAFKA_OPTS="+c.KafkaOpts[0])
		require.Contains(t, secret.Run(t), "[]")

		file := c.Add(t)
		delete(file.Settings, "zookeeper.set.acl")
		require.Contains(t, harness.Script(t, "zookeeper-shell.sh", c.Connect, "-zk-tls-config-file", file.File(t), "ls", "/config/users").Run(t), "[]")
	})

	stranger := zktest.TLSSettings(t, zooKeeper.Authority.Issue(t, "stranger"), "JKS")
	for name, tc := range map[string]struct {
		settings  map[string]string
		kafkaOpts []string
		says      string
	}{
		"wrong password":   {nil, []string{zktest.Login(t, "kafka", "a-guess")}, `refused the login of "kafka"`},
		"another identity": {stranger, []string{zktest.Login(t, "stranger", zktest.Passwords["stranger"])}, "ACL does not allow it"},
		"no identity":      {map[string]string{"zookeeper.connect": plain, "zookeeper.ssl.client.enable": "false"}, nil, "zookeeper.set.acl is true, but"},
		"no security": {
			map[string]string{"zookeeper.connect": plain, "zookeeper.ssl.client.enable": "false", "zookeeper.set.acl": "false"}, nil, "ACL does not allow it",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := c.Add(t)
			maps.Copy(b.Settings, tc.settings)
			b.KafkaOpts = tc.kafkaOpts
			b.Launch(t, harness.Klamm)
			require.Equal(t, 1, b.Wait(t))
			require.Contains(t, b.Output(), tc.says)
			require.NotContains(t, b.Output(), "a-guess")
		})
	}

	for _, secret := range []string{zktest.Passwords["kafka"], member.Settings["zookeeper.ssl.keystore.password"]} {
		require.NotContains(t, member.Output(), secret)
	}
	described, err := c.Admin(t).DescribeBrokerConfigs(harness.Context(t), 0)
	require.NoError(t, err)
	require.NotEmpty(t, described[0].Configs)
	for _, setting := range described[0].Configs {
		require.NotEqual(t, member.Settings["zookeeper.ssl.keystore.password"], setting.MaybeValue(), setting.Key)
	}
}
