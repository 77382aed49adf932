package page

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/config"
)

func TestSecretsAreHidden(t *testing.T) {
	secrets := [][2]string{
		{"/config/users/alice", `{"version":1,"config":{"SCRAM-SHA-512":"salt=hunter2,stored_key=a,server_key=b,iterations=4096"}}`},
		{"/config/brokers/1", `{"version":1,"config":{"plug.in.setting":"encryptedPassword:hunter2,iv:a,salt:b,keyLength:128"}}`},
		{"/config/brokers/1", `{"version":1,"config":{"ssl.key.pass\u0077ord":"hunter2"}}`},
		{"/config/brokers/1", `{"version":1,"config":{"x":"hunter2"`},
		{"/delegation_token/tokens/a", `{"version":3,"owner":"hunter2"}`},
		{"/another/program", `user=admin password = hunter2`},
		{"/another/program", `[{"nested":{"apiToken":["hunter2"]}}]`},
		{"/another/program", `{"login":"PlainLoginModule required password=\"hunter2\";"}`},
	}
	defaults, _, err := config.FromMap(nil)
	require.NoError(t, err)
	listed := len(secrets)
	for _, entry := range defaults.Describe() {
		if entry.Sensitive {
			secrets = append(secrets, [2]string{"/config/brokers/<default>", fmt.Sprintf(`{"config":{"listener.name.a.%s":"hunter2"}}`, entry.Name)})
		}
	}
	require.Greater(t, len(secrets), listed+5)
	for _, secret := range secrets {
		shown, redacted := redact(secret[0], []byte(secret[1]))
		require.True(t, redacted, secret)
		require.NotContains(t, string(shown), "hunter2")
	}
}

func TestTheRestIsShown(t *testing.T) {
	shown, redacted := redact("/config/users/alice", []byte(`{"config":{"SCRAM-SHA-256":"x","producer_byte_rate":"1024"}}`))
	require.True(t, redacted)
	require.JSONEq(t, `{"config":{"SCRAM-SHA-256":"[hidden]","producer_byte_rate":"1024"}}`, string(shown))

	for data, want := range map[string]string{
		"": "", "17": "17", `[1, 2]`: "[1,2]", "plain <text>": "plain <text>",
		`{"topic":"password-resets","id":9223372036854775807}`: "{\n  \"id\": 9223372036854775807,\n  \"topic\": \"password-resets\"\n}",
	} {
		shown, redacted := redact("/admin/anything", []byte(data))
		require.False(t, redacted)
		require.Equal(t, want, string(shown))
	}
}
