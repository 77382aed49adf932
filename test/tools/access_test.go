package tools_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

const acls = "kafka-acls.sh "

// entriesInAnyOrder takes out the blanks that mark the first and last of a resource's ACLs.
func entriesInAnyOrder(text string) string {
	return inAnyOrder(regexp.MustCompile(`(?m)^ \t|\t| $`).ReplaceAllString(text, ""))
}

// awaitACLs waits until every broker lists that many for a principal.
func (r rig) awaitACLs(principal string, count int) {
	for _, b := range r.cluster.Brokers {
		r.until(acls+"--list --bootstrap-server "+b.Addr, func(got result) bool { return strings.Count(got.Stdout, "principal="+principal+",") == count })
	}
}

func testACLs(r rig) {
	const add = acls + "--add --allow-principal User:a-by-WHO "
	require.Contains(r, r.same(0, add+"--topic one-by-WHO --operation read"), "operation=READ")
	for _, flags := range []string{
		"--producer --idempotent --topic two-by-WHO --transactional-id tx-by-WHO",
		"--producer --consumer --topic tw --group g-by-WHO --resource-pattern-type prefixed",
		"--allow-host 10.0.0.1 --allow-host 10.0.0.2 --deny-principal User:b-by-WHO --deny-host 10.0.0.3 --cluster --operation ClusterAction",
		"--delegation-token * --user-principal User:owner",
	} {
		r.same(0, add+flags, entriesInAnyOrder)
	}
	r.awaitACLs("User:a-by-kafka", 16)
	r.awaitACLs("User:a-by-klamm", 16)
	require.Contains(r, r.same(0, acls+"--list --topic one-by-WHO"), "Current ACLs")
	require.Contains(r, r.same(0, acls+"--list --principal User:b-by-WHO"), "DENY")
	for _, flags := range []string{"", "--principal User:a-by-WHO", "--cluster --group g-by-WHO", "--topic two-by-WHO --resource-pattern-type match"} {
		require.Contains(r, r.same(0, acls+"--list "+flags, entriesInAnyOrder), "Current ACLs")
	}
	for _, question := range []string{"--topic one-by-klamm", "--topic one-by-klamm --allow-principal User:a-by-klamm --operation Read"} {
		// Kafka's tool fails after the question: Scala does not read the runner's input.
		asked := strings.SplitAfter(r.kafka(acls+"--remove "+question, "").Stdout, "(y/n)\n")[0]
		require.Equal(r, asked, r.must(acls+"--remove "+question, "n\n"))
	}
	require.NotZero(r, r.klamm(acls+"--remove --topic one-by-klamm", "").Code, "no answer is not a yes")
	r.awaitACLs("User:a-by-klamm", 16)
	r.must(acls+"--remove --topic one-by-klamm", "y\n")
	r.awaitACLs("User:a-by-klamm", 15)
	r.same(0, acls+"--remove --force --allow-principal User:a-by-WHO --producer --topic two-by-WHO --resource-pattern-type match")
	r.awaitACLs("User:a-by-kafka", 10)
	r.awaitACLs("User:a-by-klamm", 9)
}

// ratesInAnyOrder is for the quotas of one entity, which Kafka prints in the order of a hash table.
func ratesInAnyOrder(text string) (sorted string) {
	for line := range strings.Lines(text) {
		entity, rates, _ := strings.Cut(strings.TrimSpace(line), " are ")
		sorted += entity + " are " + strings.Join(slices.Sorted(strings.SplitSeq(rates, ", ")), ", ") + "\n"
	}
	return inAnyOrder(sorted)
}

func testQuotas(r rig) {
	const rates = "producer_byte_rate=2000000000,request_percentage=12345.5"
	entities := []string{
		"--user u-by-WHO", "--entity-type clients --entity-name c-by-WHO", "--user u-by-WHO --client c", "--user u-by-WHO --client-defaults",
		"--entity-type users --entity-default --entity-type clients --entity-name c-by-WHO",
	}
	for _, entity := range entities {
		r.same(0, configs+"--alter --add-config "+rates+" "+entity)
		require.Contains(r, r.same(0, configs+"--describe "+entity, ratesInAnyOrder), "producer_byte_rate=2.0E9")
	}
	r.same(0, configs+"--alter --ip 10.0.0.1 --add-config connection_creation_rate=5")
	r.same(0, configs+"--alter --ip-defaults --add-config connection_creation_rate=100000")
	r.same(0, configs+"--alter --user u-by-WHO --add-config SCRAM-SHA-256=[iterations=8192,password=a,b],SCRAM-SHA-512=[password=c]")
	for _, types := range []string{"users", "clients", "ips", "users --entity-type clients", "users --entity-name u-by-WHO"} {
		require.Contains(r, r.same(0, configs+"--describe --entity-type "+types, ratesInAnyOrder), "Quota configs")
	}
	r.same(0, configs+"--alter --user u-by-WHO --delete-config producer_byte_rate")
	r.same(0, configs+"--alter --user u-by-WHO --delete-config SCRAM-SHA-512")
	require.Equal(r, "Quota configs for user-principal 'u-by-WHO' are request_percentage=12345.5\n"+
		"SCRAM credential configs for user-principal 'u-by-WHO' are SCRAM-SHA-256=iterations=8192\n", r.same(0, configs+"--describe --user u-by-WHO"))
	require.Empty(r, r.same(0, configs+"--describe --user nobody"))
	for _, flags := range []string{
		"--user u-by-WHO --delete-config producer_byte_rate", "--user u-by-WHO --delete-config SCRAM-SHA-512", "--user u --add-config speed=1",
		"--user u --add-config producer_byte_rate=fast", "--client c --add-config SCRAM-SHA-256=[password=p]", "--ip 10.0.0.1 --add-config " + rates,
	} {
		r.same(1, configs+"--alter "+flags)
	}
}

// A broker that logs in by SCRAM has no other way to get its first user.
func TestACredentialIsStoredBeforeAnyBrokerRuns(t *testing.T) {
	cluster := harness.NewCluster(zktest.Start(t), nil)
	require.Equal(t, "Completed updating config for entity: user-principal 'first'.\n", harness.Script(t, "kafka-configs.sh",
		"--zookeeper", cluster.Connect, "--alter", "--user", "first", "--add-config", "SCRAM-SHA-512=[password=a,b]").Run(t))
	cluster.ClientOptions = []kgo.Opt{kgo.SASL(scram.Auth{User: "first", Pass: "a,b"}.AsSha512Mechanism())}
	broker := cluster.Add(t)
	maps.Copy(broker.Settings, map[string]string{
		"listeners": "SASL_PLAINTEXT://" + broker.Addr, "security.inter.broker.protocol": "SASL_PLAINTEXT",
		"sasl.enabled.mechanisms": "SCRAM-SHA-512", "sasl.mechanism.inter.broker.protocol": "SCRAM-SHA-512",
		"listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config": `org.apache.kafka.common.security.scram.ScramLoginModule required username="first" password="a,b";`,
	})
	broker.Start(t, harness.Klamm)
}
