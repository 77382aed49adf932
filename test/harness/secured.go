package harness

import (
	"maps"

	"klamm/test/harness/zktest"
)

// NewClusterOnSecured is NewCluster on a secured ZooKeeper. The brokers speak TLS
// to it as CN=kafka, log in as kafka, and set ACLs on their znodes.
func NewClusterOnSecured(t T, zooKeeper *zktest.Secured, settings map[string]string) *Cluster {
	t.Helper()
	all := zktest.TLSSettings(t, zooKeeper.Authority.Issue(t, "kafka"), "JKS")
	all["zookeeper.set.acl"] = "true"
	maps.Copy(all, settings)
	c := NewCluster(zooKeeper.Server, all)
	c.Connect = zooKeeper.OverTLS(c.Connect)
	c.KafkaOpts = []string{zktest.Login(t, "kafka", zktest.Passwords["kafka"])}
	return c
}
