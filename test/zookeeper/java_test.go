//go:build full

package zookeeper_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/security"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

var withACLs = map[string]string{
	"authorizer.class.name": "kafka.security.authorizer.AclAuthorizer", "super.users": "User:ANONYMOUS",
	"offsets.topic.replication.factor": "1",
}

// useEverything has a cluster write each kind of znode.
func useEverything(t *testing.T, c *harness.Cluster, topic string) {
	t.Helper()
	ctx, admin := harness.Context(t), c.Admin(t)
	c.CreateTopic(t, topic, map[string]string{"retention.ms": "600000"}, []int32{0})
	require.NoError(t, c.Client(t).ProduceSync(ctx, &kgo.Record{Topic: topic}).FirstErr()) // It takes a producer id.
	for _, brokers := range [][]int32{nil, {0}} {
		altered, err := admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "message.max.bytes", Value: new("2000000")}}, brokers...)
		require.NoError(t, err)
		require.NoError(t, altered[0].Err)
	}
	for _, kind := range []string{"user", "client-id"} {
		quotas, err := admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
			Entity: kadm.ClientQuotaEntity{{Type: kind, Name: &topic}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1e6}},
		}})
		require.NoError(t, err)
		require.NoError(t, quotas[0].Err)
	}
	for _, pattern := range []kadm.ACLPattern{kadm.ACLPatternLiteral, kadm.ACLPatternPrefixed} {
		created, err := admin.CreateACLs(ctx, kadm.NewACLs().Topics(topic).ResourcePatternType(pattern).Allow("User:ann").Operations(kadm.OpRead))
		require.NoError(t, err)
		require.NoError(t, created[0].Err)
	}
}

var sequence = regexp.MustCompile(`\d{10}$`)

// aclsOf reads the ACL of every znode of a cluster, with the library alone.
func aclsOf(t *testing.T, zooKeeper *zktest.Secured, c *harness.Cluster) map[string][]string {
	t.Helper()
	stores, err := security.LoadTLS(zooKeeper.Authority.Issue(t, "kafka").Stores(t, "PEM"))
	require.NoError(t, err)
	conn, _, err := zk.Connect([]string{zooKeeper.TLSAddr}, time.Minute, zk.WithLogger(log.New(io.Discard, "", 0)),
		zk.WithDialer(func(network, address string, _ time.Duration) (net.Conn, error) {
			return tls.Dial(network, address, stores.Client("127.0.0.1"))
		}))
	require.NoError(t, err)
	defer conn.Close()

	chroot, acls := strings.TrimPrefix(c.Connect, zooKeeper.TLSAddr), map[string][]string{}
	for pending := []string{"/"}; len(pending) > 0; pending = pending[1:] {
		znode := path.Join(chroot, pending[0])
		acl, _, err := conn.GetACL(znode)
		require.NoError(t, err, znode)
		var entries []string
		for _, entry := range acl {
			entries = append(entries, fmt.Sprintf("%s:%s:%d", entry.Scheme, entry.ID, entry.Perms))
		}
		acls[sequence.ReplaceAllString(pending[0], "N")] = slices.Sorted(slices.Values(entries))
		children, _, err := conn.Children(znode)
		require.NoError(t, err, znode)
		for _, child := range children {
			pending = append(pending, path.Join(pending[0], child))
		}
	}
	return acls
}

func TestFullZookeeperACLsAreKafkas(t *testing.T) {
	zooKeeper := zktest.StartSecured(t)
	acls := map[harness.Kind]map[string][]string{}
	for _, kind := range []harness.Kind{harness.Klamm, harness.Java} {
		c := harness.NewClusterOnSecured(t, zooKeeper, withACLs)
		c.Start(t, kind)
		useEverything(t, c, "orders")
		acls[kind] = aclsOf(t, zooKeeper, c)
		c.Brokers[0].Kill()
	}
	require.Equal(t, []string{"sasl:kafka:31", "x509:CN=kafka:31"}, acls[harness.Klamm]["/config/users/orders"])
	for _, own := range []string{"/klamm", "/klamm/losses"} {
		require.Equal(t, acls[harness.Java]["/brokers"], acls[harness.Klamm][own], own)
		delete(acls[harness.Klamm], own)
	}
	require.Equal(t, acls[harness.Java], acls[harness.Klamm])
	t.Logf("%d znodes", len(acls[harness.Java]))
}

// Each kind in turn is the controller, and changes the znodes that the other made.
func TestFullZookeeperIsSharedWithJava(t *testing.T) {
	zooKeeper := zktest.StartSecured(t)
	c := harness.NewCluster(zooKeeper.Server, withACLs)
	c.Settings["zookeeper.set.acl"] = "true" // With a login alone, and no TLS.
	c.KafkaOpts = []string{zktest.Login(t, "kafka", zktest.Passwords["kafka"])}
	c.Start(t, harness.Java)
	c.Start(t, harness.Klamm, harness.Klamm)
	java := c.Brokers[0]
	require.Same(t, java, c.Controller(t))
	useEverything(t, c, "by-java")
	c.CreateTopic(t, "shared", map[string]string{"min.insync.replicas": "2"}, []int32{0, 1, 2}, []int32{1, 2, 0})
	load := harness.StartLoad(t, c, "shared")

	java.Shutdown(t)
	c.AwaitGone(t, java)
	require.Equal(t, harness.Klamm, c.Controller(t).Kind)
	java.Start(t, harness.Java)
	zooKeeper.Restart(t)
	c.AwaitInSync(t, "shared")
	useEverything(t, c, "by-klamm")
	deleteTopic(t, c, "by-java")

	for _, b := range c.Brokers[1:] {
		b.Shutdown(t)
		c.AwaitGone(t, b)
	}
	require.Same(t, java, c.Controller(t))
	c.Brokers[1].Start(t, harness.Klamm)
	c.Brokers[2].Start(t, harness.Klamm)
	c.AwaitInSync(t, "shared")
	deleteTopic(t, c, "by-klamm")
	load.Verify(t)
}

func deleteTopic(t *testing.T, c *harness.Cluster, topic string) {
	t.Helper()
	_, err := c.Admin(t).DeleteTopic(harness.Context(t), topic)
	require.NoError(t, err)
	shell := harness.Script(t, "zookeeper-shell.sh", c.Connect, "ls", "/brokers/topics")
	harness.Eventually(t, "the topic's znodes to go", func() error {
		if listing := shell.Run(t); strings.Contains(listing, topic) {
			return fmt.Errorf("there are %s", listing)
		}
		return nil
	})
}
