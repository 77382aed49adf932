//go:build full

package security_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"klamm/internal/security"
	"klamm/internal/security/securitytest"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

func TestFullSecurityOtherClients(t *testing.T) {
	r := newRig(t, zktest.Start(t), 1).start(t, harness.Klamm)
	attempts := r.attempts(t)
	t.Run("Java", func(t *testing.T) { checkJavaLogins(t, attempts) })
	t.Run("librdkafka", func(t *testing.T) { checkLibrdkafkaLogins(t, attempts) })
	t.Run("kafka-python", func(t *testing.T) {
		for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
			authority := securitytest.File(t, "authority.pem", r.Authority.CertificatePEM())
			python(t, "kafka_python.py", r.Brokers[0].Addr, authority, mechanism, "alice", harness.PasswordOf("alice"), topic).Run(t)
		}
	})
	t.Run("Java repeats its login", func(t *testing.T) {
		file := harness.PropertiesFile(t, r.briefly("alice", harness.PasswordOf("alice")).with(map[string]string{"bootstrap.servers": r.brief}).properties)
		output := harness.Reference(t, "org.apache.kafka.tools.ProducerPerformance", "--producer.config", file, "--topic", topic,
			"--num-records", "800", "--record-size", "100", "--throughput", "100", "--print-metrics").Run(t)
		require.Regexp(t, `producer-metrics:successful-reauthentication-total\S* +: [1-9]`, output)
		require.Regexp(t, `producer-metrics:record-retry-total\S* +: 0`, output)
	})
	t.Run("Kafka's token tool", func(t *testing.T) {
		file := harness.PropertiesFile(t, r.byCertificate(t, r.Authority.Issue(t, "kafka"), "JKS").properties)
		require.Equal(t, tokenToolOutput, runTokenTool(t, func(args ...string) harness.Command {
			return harness.Reference(t, "org.apache.kafka.tools.DelegationTokenCommand", append(args, "--bootstrap-server", r.mutual, "--command-config", file)...)
		}, "CN=kafka"))
	})
}

func checkJavaLogins(t *testing.T, attempts []attempt, jvm ...string) {
	var files []string
	for _, a := range attempts {
		files = append(files, harness.PropertiesFile(t, a.with(map[string]string{"bootstrap.servers": a.address}).properties))
	}
	java := harness.JavaProgram(t, harness.CompileJava(t, harness.ReferenceClasspath(t), "WhoAmI.java"), "WhoAmI", files...)
	java.Args = slices.Insert(java.Args, 1, jvm...)
	lines := strings.Split(strings.TrimSpace(java.Run(t)), "\n")
	require.Len(t, lines, len(attempts))
	for i, a := range attempts {
		switch {
		case a.user == "":
			assert.Regexp(t, "^refused .*(Authentication|Mechanism|Failed to create)", lines[i], a.name)
		case strings.HasPrefix(a.name, "delegation token"):
			assert.Equal(t, "holder of a token", lines[i], a.name)
		default:
			assert.Equal(t, "user "+a.user, lines[i], a.name)
		}
	}
}

// librdkafkaSettings translates a Java client's. It returns nil for what librdkafka
// lacks: JKS, delegation tokens, and bearer tokens from a file.
func librdkafkaSettings(t *testing.T, p security.Settings) []string {
	settings := []string{"security.protocol=" + p["security.protocol"]}
	if p["ssl.truststore.type"] == "PEM" {
		settings = append(settings, "ssl.ca.location="+p["ssl.truststore.location"])
	} else if p["ssl.truststore.type"] != "" {
		return nil
	}
	if store := p["ssl.keystore.location"]; store != "" {
		settings = append(settings, "ssl.key.location="+store, "ssl.certificate.location="+store)
	}
	if p["sasl.mechanism"] == "" {
		return settings
	}
	module, err := security.ParseJAAS(p["sasl.jaas.config"])
	require.NoError(t, err)
	o, url := module.Options, p["sasl.oauthbearer.token.endpoint.url"]
	switch settings = append(settings, "sasl.mechanism="+p["sasl.mechanism"]); {
	case module.Flag("tokenauth") || strings.HasPrefix(url, "file:"):
		return nil
	case url != "":
		return append(settings, "sasl.oauthbearer.method=oidc", "sasl.oauthbearer.token.endpoint.url="+url,
			"sasl.oauthbearer.client.id="+o["clientId"], "sasl.oauthbearer.client.secret="+o["clientSecret"])
	}
	return append(settings, "sasl.username="+o["username"], "sasl.password="+o["password"])
}

func checkLibrdkafkaLogins(t *testing.T, attempts []attempt) {
	var tried []string
	for _, a := range attempts {
		settings := librdkafkaSettings(t, a.properties)
		if settings == nil {
			continue
		}
		tried = append(tried, a.name)
		a.checkListing(t, python(t, "librdkafka.py", append([]string{a.address, topic, a.patience()}, settings...)...))
		if a.properties["sasl.mechanism"] != "OAUTHBEARER" {
			checkKcat(t, a, nil, settings...)
		}
	}
	require.Subset(t, tried, []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "certificate in PEM", "certificate, expired"})
}

func python(t *testing.T, script string, args ...string) harness.Command {
	return harness.Command{
		Args: append([]string{"python3", script}, args...),
		Env:  []string{"PYTHONPATH=" + filepath.Join(harness.Fetch(t, "fetch-clients"), "python")},
	}
}

// patience is in seconds. When it is refused, librdkafka tries for all of it.
func (a attempt) patience() string { return map[bool]string{true: "2", false: "60"}[a.user == ""] }

func (a attempt) checkListing(t *testing.T, list harness.Command) {
	result := list.Try(t)
	assert.Equal(t, a.user != "", strings.Contains(result.Stdout, "partition 0, leader"), "%s: %s", a.name, result.Stderr)
}

func checkKcat(t *testing.T, a attempt, env []string, settings ...string) {
	kcat := harness.Command{Args: []string{"kcat", "-L", "-b", a.address, "-t", topic, "-m", a.patience()}, Env: env}
	for _, setting := range settings {
		kcat.Args = append(kcat.Args, "-X", setting)
	}
	a.checkListing(t, kcat)
}
