package security_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"klamm/internal/security"
	"klamm/internal/security/securitytest"
	"klamm/test/harness"
)

func (w way) tool(t *testing.T, name, configFlag string, args ...string) harness.Command {
	return harness.Script(t, "kafka-"+name+".sh",
		slices.Concat([]string{"--bootstrap-server", w.address, configFlag, harness.PropertiesFile(t, w.properties)}, args)...)
}

func checkTools(t *testing.T, r *rig) {
	alice := r.byDefault(t, "alice")
	producer := alice.tool(t, "console-producer", "--producer.config", "--topic", topic)
	producer.Stdin = "over TLS\n"
	require.Empty(t, producer.Try(t))
	require.Equal(t, "over TLS\n", alice.tool(t, "console-consumer", "--consumer.config", "--topic", topic, "--from-beginning", "--max-messages", "1").Run(t))
	require.Contains(t, alice.tool(t, "cluster", "--config", "cluster-id").Run(t), "Cluster ID:")

	fromFile := way{alice.address, maps.Clone(alice.properties)}
	delete(fromFile.properties, "sasl.jaas.config")
	list := fromFile.tool(t, "topics", "--command-config", "--list")
	require.Contains(t, list.Try(t).Stdout, "in section KafkaClient of the file")
	list.Env = append(list.Env, "KAFKA_OPTS=-Xmx1G -Djava.security.auth.login.config="+
		securitytest.File(t, "jaas.conf", "KafkaClient {\n"+alice.properties["sasl.jaas.config"]+"\n};\n"))
	require.Contains(t, list.Run(t), topic+"\n")

	for want, w := range map[string]way{
		"Cannot authenticate at .*SCRAM-SHA-512":      r.byPassword(t, security.SCRAMSHA512, "alice", "wrong-secret"),
		"Cannot authenticate at .*unknown authority":  alice.with(securitytest.NewAuthority(t, "other").TrustStore(t, "PEM")),
		"Cannot authenticate at .*certificate":        r.byCertificate(t, nil, "PEM"),
		"refused the client's credentials: 401":       r.byBearer(t, r.provider.URL+"/token", "clientId", "a", "clientSecret", "wrong-secret"),
		`sasl.jaas.config: expected .*";"`:            alice.with(map[string]string{"sasl.jaas.config": strings.TrimSuffix(alice.properties["sasl.jaas.config"], ";")}),
		"the trust store .*: the password is wrong":   alice.with(r.Authority.TrustStore(t, "JKS")).with(map[string]string{"ssl.truststore.password": "wrong-secret"}),
		"check that security.protocol is that of its": {r.brief, map[string]string{"default.api.timeout.ms": "2000"}},
	} {
		result := w.tool(t, "topics", "--command-config", "--list").Try(t)
		assert.Equal(t, 1, result.Code, want)
		assert.Regexp(t, want, result.Stdout)
		assert.NotContains(t, result.Stdout+result.Stderr, "-secret")
	}

	require.Equal(t, tokenToolOutput, runTokenTool(t, func(args ...string) harness.Command {
		return r.byCertificate(t, r.Authority.Issue(t, "klamm"), "JKS").tool(t, "delegation-tokens", "--command-config", args...)
	}, "CN=klamm"))
}

// tokenToolOutput is what Kafka's tool prints, with each run of blanks as one.
const tokenToolOutput = `Calling create token operation with renewers :[User:a, User:b] , max-life-time-period :-1
Created delegation token with tokenId : ID

TOKENID HMAC OWNER REQUESTER RENEWERS ISSUEDATE EXPIRYDATE MAXDATE

ID MAC User:ME User:ME [User:a, User:b] DATE DATE DATE
Calling describe token operation for owners: [User:ME]
Total number of tokens : 1
TOKENID HMAC OWNER REQUESTER RENEWERS ISSUEDATE EXPIRYDATE MAXDATE

ID MAC User:ME User:ME [User:a, User:b] DATE DATE DATE
Calling renew token operation with hmac :MAC , renew-time-period :60000
Completed renew operation. New expiry date : DATE
Calling expire token operation with hmac :MAC , expire-time-period :-1
Completed expire operation. New expiry date : DATE
Calling describe token operation for current user.
Total number of tokens : 0
TOKENID HMAC OWNER REQUESTER RENEWERS ISSUEDATE EXPIRYDATE MAXDATE
`

func runTokenTool(t *testing.T, tool func(args ...string) harness.Command, user string) string {
	output := tool("--create", "--max-life-time-period", "-1", "--renewer-principal", "User:a", "--renewer-principal", "User:b").Run(t)
	token := regexp.MustCompile(`(?m)^(\S{22}) (\S{88}) `).FindStringSubmatch(output)
	require.NotNil(t, token, output)
	for _, args := range []string{
		"--describe --owner-principal User:" + user,
		fmt.Sprintf("--renew --hmac %s --renew-time-period 60000", token[2]),
		fmt.Sprintf("--expire --hmac %s --expiry-time-period -1", token[2]),
		"--describe",
	} {
		output += strings.TrimSuffix(tool(strings.Fields(args)...).Run(t), "\n") + "\n" // Kafka's may leave the line open.
	}
	output = strings.NewReplacer(token[1], "ID", token[2], "MAC", user, "ME").Replace(output)
	output = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d`).ReplaceAllString(output, "DATE")
	return regexp.MustCompile(` +( |\n)`).ReplaceAllString(output, "$1")
}
