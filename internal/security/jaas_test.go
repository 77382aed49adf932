package security_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"klamm/internal/security"
	"klamm/internal/security/securitytest"
)

func TestOptionsAreReadAsJavaReadsThem(t *testing.T) {
	module, err := security.ParseJAAS(`a.B$C /* why */ REQUIRED bare=true user_first-last = 'it"s' // to the end
		escaped="a\"b\\c\td\101\q" url="https://host/*;" empty="" "quoted key"="é" dotted=kafka.example;`)
	require.NoError(t, err)
	require.Equal(t, security.LoginModule{Class: "a.B$C", Options: map[string]string{
		"bare": "true", "user_first-last": `it"s`, "escaped": "a\"b\\c\tdAq", "url": "https://host/*;", "empty": "",
		"quoted key": "é", "dotted": "kafka.example",
	}}, module)
}

func TestMistakesInAModuleAreNamedAndNeverQuoted(t *testing.T) {
	for text, want := range map[string]string{
		`M required password="hunter2"`:               `or the ";" that ends the login module`,
		`M password="hunter2";`:                       `"required" after the class`,
		`M required password="hunter2;`:               "a closing quote",
		`M required password=“hunter2”;`:              "straight double quotes",
		`M required password=hunter2!;`:               "expected an option",
		`M required password "hunter2";`:              `expected "="`,
		`M required a="b"; password="hunter2";`:       "nothing after the one login module",
		`"M required password=\"hunter2\";"`:          "without quotes around the whole",
		`M required password="hunter2"; # the secret`: "a comment starts with //",
	} {
		_, err := security.ParseJAAS(text)
		require.ErrorContains(t, err, want, text)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

const jaasFile = `/* Brokers. */
KafkaServer {
	a.Plain required
		user_zoë="pä" // A user.
		keyTab="${keys}/kafka.keytab";
	a.Scram optional;
};
internal.KafkaServer { a.Other required; };
`

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(jaasFile)
	require.NoError(t, err)
	for _, saved := range []string{jaasFile, "\ufeff" + strings.ReplaceAll(jaasFile, "\n", "\r\n"), strings.ReplaceAll(jaasFile, "\n", "\r"), utf16} {
		t.Setenv("KAFKA_OPTS", "-Djava.security.auth.login.config=old -Dkeys=/etc/keys\n-Djava.security.auth.login.config="+securitytest.File(t, "jaas", saved))
		modules, err := security.JAASSection("external.KafkaServer", "KafkaServer")
		require.NoError(t, err)
		require.Equal(t, []security.LoginModule{
			{Class: "a.Plain", Options: map[string]string{"user_zoë": "pä", "keyTab": "/etc/keys/kafka.keytab"}},
			{Class: "a.Scram", Options: map[string]string{}},
		}, modules)
		modules, err = security.JAASSection("internal.KafkaServer", "KafkaServer")
		require.NoError(t, err)
		require.Equal(t, "a.Other", modules[0].Class)
	}
}

func TestMistakesInAFileHaveTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"A {\r\n M required\r\n a=\"b\"\r\n};": `line 4: expected an option or the ";"`,
		"A { M required; }":                    `line 1: expected ";"`,
		"A { M required; };\nA {};":            "line 2: expected a section that is not in the file already",
		"A {\n M required a=\"${x}\"; };":      "line 2: a value has a ${property}",
		"A { M required a=\"caf\xe9\"; };":     "line 1: expected text in UTF-8",
		"A { M required;\n":                    `line 2: expected "}"`,
	} {
		_, err := security.ReadJAASFile(securitytest.File(t, "jaas", text))
		require.ErrorContains(t, err, want)
	}
}
