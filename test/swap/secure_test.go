//go:build full

package swap

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/record/recordtest"
	"klamm/internal/security"
	"klamm/kafka"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

// The users, besides harness.Admin.
const (
	worker   = "worker"   // Does the work, under a wildcard, a prefixed and a denying ACL.
	limited  = "limited"  // May write to the topic metered, under a quota.
	newcomer = "newcomer" // The same, but added while every broker is Klamm.
	metered  = "metered"
)

// secured is a cluster that Kafka's own tools have locked down.
type secured struct {
	*harness.Cluster
	security *harness.Security
}

func TestFullSwapSecured(t *testing.T) {
	s := startSecured(t)
	users := *s.Cluster
	users.ClientOptions = s.as(t, worker)
	work := startWork(t, s.Cluster, &users)
	work.afterSwap = func(b *harness.Broker) { s.requireGuarded(t, b, limited) }

	roll(t, s.Cluster, work, harness.Klamm, inTurns)
	runAll(t, s.remoteTool(t, configTool, settingsOf(newcomer, credentialOf(newcomer))...), s.letWrite(t, newcomer))
	runAll(t, s.remoteTool(t, configTool, settingsOf(newcomer, quota)...))
	s.CreateTopic(t, "made-by-klamm", nil, everyLeader...)
	s.requireLockedZnodes(t)

	work.afterSwap = func(b *harness.Broker) { s.requireGuarded(t, b, newcomer) }
	roll(t, s.Cluster, work, harness.Java, inTurns)
	s.DeleteTopic(t, "made-by-klamm") // Java has all rights to the znodes that Klamm made.
	s.Znodes(t).AwaitAbsent(t, "/brokers/topics/made-by-klamm")
	work.verify(t)
	requireNoNewJavaErrors(t, s.Cluster)
}

func startSecured(t *testing.T) secured {
	c := harness.NewCluster(zktest.StartSecured(t).Server, busySettings)
	c.KafkaOpts = []string{zktest.Login(t, "kafka", zktest.Passwords["kafka"])}
	c.Settings["zookeeper.set.acl"] = "true"
	c.Settings["authorizer.class.name"], c.Settings["super.users"] = "kafka.security.authorizer.AclAuthorizer", "User:"+harness.Admin
	s := secured{c, c.Secure(t, kafka.SASLSSL)}
	addUser := func(user string) harness.Command {
		return s.tool(t, configTool, append(settingsOf(user, credentialOf(user)), "--zookeeper", c.Connect)...)
	}
	runAll(t, addUser(harness.Admin), addUser(worker), addUser(limited))
	c.Start(t, harness.Java, harness.Java, harness.Java)

	c.CreateTopic(t, metered, nil, everyLeader...)
	acl := func(args string) harness.Command { return s.remoteTool(t, aclTool, strings.Fields(args)...) }
	runAll(t,
		s.tool(t, "kafka.admin.ZkSecurityMigrator", "--zookeeper.connect", c.Connect, "--zookeeper.acl", "secure"),
		acl("--add --allow-principal User:worker --operation All --topic * --transactional-id *"),
		acl("--add --allow-principal User:worker --operation Read --resource-pattern-type prefixed --group read --group cop"),
		acl("--add --deny-principal User:worker --operation Write --topic metered"),
		s.letWrite(t, limited), s.remoteTool(t, configTool, settingsOf(limited, quota)...))
	return s
}

const configTool, aclTool, quota = "kafka.admin.ConfigCommand", "kafka.admin.AclCommand", "producer_byte_rate=10000"

func credentialOf(user string) string {
	return fmt.Sprintf("SCRAM-SHA-512=[password=%s]", harness.PasswordOf(user))
}

func settingsOf(user, settings string) []string {
	return []string{"--alter", "--entity-type", "users", "--entity-name", user, "--add-config", settings}
}

// tool is one of Kafka's, logged in to ZooKeeper as the brokers are.
func (s secured) tool(t *testing.T, class string, args ...string) harness.Command {
	command := harness.Reference(t, class, args...)
	command.Args = slices.Insert(command.Args, 1, s.KafkaOpts...)
	return command
}

// remoteTool is one that talks to the brokers.
func (s secured) remoteTool(t *testing.T, class string, args ...string) harness.Command {
	file := harness.PropertiesFile(t, s.security.Properties(t, harness.Admin))
	return harness.Reference(t, class, append(args, "--bootstrap-server", s.Bootstrap(), "--command-config", file)...)
}

func (s secured) letWrite(t *testing.T, user string) harness.Command {
	return s.remoteTool(t, aclTool, "--add", "--allow-principal", "User:"+user, "--operation", "Write", "--topic", metered)
}

// runAll runs the commands at once, since each is mostly the start of a JVM.
func runAll(t *testing.T, commands ...harness.Command) {
	var running sync.WaitGroup
	for _, command := range commands {
		running.Go(func() { t.Run("tool", func(t *testing.T) { command.Run(t) }) })
	}
	running.Wait()
	require.False(t, t.Failed())
}

func (s secured) as(t *testing.T, user string) []kgo.Opt {
	return harness.OptionsFor(t, s.security.Properties(t, user))
}

// requireGuarded checks that a broker, which leads the partitions of its number,
// keeps to the passwords, the ACLs and the quota.
func (s secured) requireGuarded(t *testing.T, b *harness.Broker, user string) {
	t.Helper()
	s.RestoreLeaders(t, metered)
	write := func(options []kgo.Opt, topic string) (throttleMillis int32, err error) {
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.Addr))...)
		require.NoError(t, err)
		defer client.Close()
		batch := recordtest.Batch{Records: []recordtest.Record{{Time: time.Now().UnixMilli(), Value: strings.Repeat("x", 200_000)}}}
		request := &kmsg.ProduceRequest{Acks: 1, TimeoutMillis: 30000, Topics: []kmsg.ProduceRequestTopic{{
			Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: int32(b.ID), Records: batch.Bytes()}},
		}}}
		response, err := request.RequestWith(harness.Context(t), client.SeedBrokers()[0])
		if err != nil {
			return 0, err
		}
		return response.ThrottleMillis, kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	}

	throttle, err := write(s.as(t, user), metered)
	require.NoError(t, err)
	require.Positive(t, throttle, "the quota")
	_, err = write(s.as(t, user), plain)
	require.ErrorIs(t, err, kerr.TopicAuthorizationFailed, "no ACL allows this")
	_, err = write(s.as(t, worker), metered)
	require.ErrorIs(t, err, kerr.TopicAuthorizationFailed, "an ACL denies this")
	wrong := s.security.Properties(t, user)
	wrong["sasl.jaas.config"] = harness.JAAS(security.SCRAMSHA512, "username", user, "password", "mistyped")
	_, err = write(harness.OptionsFor(t, wrong), metered)
	require.ErrorIs(t, err, kerr.SaslAuthenticationFailed)
}

// requireLockedZnodes looks at the tree without logging in. Nothing may be open to
// writing, and the users' credentials not even to reading.
func (s secured) requireLockedZnodes(t *testing.T) {
	z := s.Znodes(t)
	var visit func(znode string)
	visit = func(znode string) {
		acls, _, err := z.GetACL(z.Chroot + znode)
		if secret := strings.HasPrefix(znode, "/config/users") || strings.HasPrefix(znode, "/config/brokers"); secret {
			require.ErrorIs(t, err, zk.ErrNoAuth, znode)
			return
		}
		if znode == "/consumers" || errors.Is(err, zk.ErrNoAuth) {
			return
		}
		require.NoError(t, err, znode)
		require.True(t, znode == "" || len(acls) == 2 && slices.Contains(acls, zk.WorldACL(zk.PermRead)[0]), "%s has %v", znode, acls)
		children, _, err := z.Children(z.Chroot + znode)
		require.NoError(t, err)
		for _, child := range children {
			visit(path.Join("/", znode, child))
		}
	}
	visit("")
	visit("/config/users/" + newcomer)
}
