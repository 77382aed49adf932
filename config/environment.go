package config

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/viper"
)

// secretsDir is where Kafka's images have key stores and their passwords mounted.
const secretsDir = "/etc/kafka/secrets"

// variableToSetting undoes the escapes of a variable's name, the longest first.
var variableToSetting = strings.NewReplacer("___", "-", "__", "_", "_", ".")

// notSettings are the variables that Kafka's scripts, the JVM or Kubernetes own.
var notSettings = regexp.MustCompile(`^KAFKA_(\w*OPTS|HOME|VERSION|SECRETS_DIR|TOOLS_LOG4J_LOGLEVEL|JMX_\w+|SERVICE_\w+|PORT_\d+_\w+)$`)

// secretFiles gives the setting for each variable that names a file of secrets.
// A store's setting gets the file's path, and a password's gets its content.
var secretFiles = map[string]string{
	"KAFKA_SSL_KEYSTORE_FILENAME":      "ssl.keystore.location",
	"KAFKA_SSL_TRUSTSTORE_FILENAME":    "ssl.truststore.location",
	"KAFKA_SSL_KEYSTORE_CREDENTIALS":   "ssl.keystore.password",
	"KAFKA_SSL_TRUSTSTORE_CREDENTIALS": "ssl.truststore.password",
	"KAFKA_SSL_KEY_CREDENTIALS":        "ssl.key.password",
}

var listenerHost = regexp.MustCompile(`://[^,]*:`)

// layEnvironment sets what the KAFKA_* variables say. A value is taken as it
// is: neither a shell nor the syntax of a properties file sees it.
func (l *loader) layEnvironment(layered *viper.Viper, environ []string) {
	variables := map[string]string{}
	for _, entry := range environ {
		if name, text, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "KAFKA_") {
			variables[name] = text
		}
	}
	set := func(a assignment) {
		if l.admit(&a) {
			layered.Set(a.name, a)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if notSettings.MatchString(name) {
			continue
		}
		a, err := assignmentFrom(name, variables)
		if err != nil {
			l.refuse(a, err.Error())
			continue
		}
		set(a)
	}
	// An advertised name is seldom one that a container can bind.
	if advertised := variables["KAFKA_ADVERTISED_LISTENERS"]; advertised != "" && !layered.IsSet("listeners") {
		set(assignment{name: "listeners", text: listenerHost.ReplaceAllString(advertised, "://0.0.0.0:"), origin: "$KAFKA_ADVERTISED_LISTENERS"})
	}
}

func assignmentFrom(variable string, variables map[string]string) (assignment, error) {
	a := assignment{text: variables[variable], origin: "$" + variable}
	switch setting, isSecret := secretFiles[variable]; {
	case variable == "KAFKA_LOG4J_ROOT_LOGLEVEL":
		a.name, a.text = "klamm.log.level", strings.ToUpper(a.text)
	case isSecret:
		a.name, a.text = setting, filepath.Join(cmp.Or(variables["KAFKA_SECRETS_DIR"], secretsDir), a.text)
		if strings.HasSuffix(variable, "_CREDENTIALS") {
			password, err := os.ReadFile(a.text)
			a.text = strings.TrimRight(string(password), "\r\n")
			return a, err
		}
	default:
		a.name = variableToSetting.Replace(strings.ToLower(strings.TrimPrefix(variable, "KAFKA_")))
	}
	return a, nil
}
