package authn

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSubjectRules(t *testing.T) {
	rules, err := parseSubjectRules(`RULE:^CN=(.*?),OU=Services.*$/$1/, RULE:^CN=(.*?),OU=(.*?),O=a\/b$/$1@$2_x\/$12/L,` +
		"\n" + `RULE:^UID=(?<id>\w+)$/${id}\$/U,RULE:CN=partial/never/`)
	require.NoError(t, err)
	for subject, want := range map[string]string{
		"CN=Billing,OU=Services,O=x": "Billing", "CN=Ann,OU=Ops,O=a/b": "ann@ops_x/ann2", "UID=z": "Z$", "CN=partial,O=x": "",
	} {
		name, mapped := rules.apply(subject)
		require.Equal(t, []any{want, want != ""}, []any{name, mapped}, subject)
	}
	for _, bad := range []string{"RULE:a/b", "default", "RULE:a/b/X", "RULE:(/b/"} {
		_, err := parseSubjectRules(bad)
		require.Error(t, err, bad)
	}
}

func TestKerberosRules(t *testing.T) {
	rules, err := parseKerberosRules([]string{
		`RULE:[1:$1@$0](.*@PARTNER)s/@.*/-partner/`, `RULE:[2:$1.$2](App\..*)s/\./_/g/L`, `RULE:[2:$1](raw)s/a/@/`, `RULE:[2:$2](admin)/U`, "DEFAULT",
	})
	require.NoError(t, err)
	for principal, want := range map[string]string{
		"alice@HOME": "alice", "kafka/host@HOME": "kafka", "bob@PARTNER": "bob-partner", "App/a.b@ELSE": "app_a_b", "joe/admin@HOME": "ADMIN",
		"alice@ELSE": "", "raw/host@HOME": "", "a/b/c@HOME": "",
	} {
		name, realm, _ := strings.Cut(principal, "@")
		got, err := rules.apply(strings.Split(name, "/"), realm, "HOME")
		require.Equal(t, []any{want, want == ""}, []any{got, err != nil}, principal)
	}
	for _, bad := range []string{"RULE:[1:$2]", "RULE:1", "RULE:[1:$1](*)"} {
		_, err := parseKerberosRules([]string{bad})
		require.Error(t, err, bad)
	}
}
