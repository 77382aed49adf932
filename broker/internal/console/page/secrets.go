package page

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"sync"
)

// hidden stands in for a secret.
const hidden = "[hidden]"

// A value is secret by its name, or because it reads like a credential: a JAAS
// entry, a SCRAM verifier, a key, or a setting that a broker has encrypted,
// which Kafka also does to those of plug-ins, whatever they are called.
var (
	secretName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)passw|secret|jaas|scram-|credential|token|hmac|private|certificate|[._-]key$`)
	})
	secretText = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(passw|secret|token|stored_key)\w*"?\s*[=:]|PRIVATE KEY`)
	})
)

// numberList finds, in indented JSON, a list such as a partition's replicas,
// which reads better on one line.
var numberList = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[\n[-\d,\s]+\]`) })

// redact returns a znode's data as it may be shown, and whether that hides
// anything. JSON comes back indented.
func redact(path string, data []byte) (shown []byte, redacted bool) {
	if len(data) == 0 {
		return data, false
	}
	if strings.HasPrefix(path, "/delegation_token/") {
		return []byte(hidden), true
	}
	if !json.Valid(data) {
		// Settings that cannot be parsed cannot be told apart.
		if strings.HasPrefix(path, "/config/") || secretText().Match(data) {
			return []byte(hidden), true
		}
		return data, false
	}
	var document any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&document) // It is valid.
	document = scrub(document, &redacted)
	var indented bytes.Buffer
	encoder := json.NewEncoder(&indented)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(document) // It was decoded from JSON.
	return numberList().ReplaceAllFunc(bytes.TrimSpace(indented.Bytes()), func(list []byte) []byte {
		return bytes.Join(bytes.Fields(list), nil)
	}), redacted
}

func scrub(value any, redacted *bool) any {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if secretName().MatchString(name) {
				value[name], *redacted = hidden, true
			} else {
				value[name] = scrub(member, redacted)
			}
		}
	case []any:
		for i, item := range value {
			value[i] = scrub(item, redacted)
		}
	case string:
		if secretText().MatchString(value) {
			*redacted = true
			return hidden
		}
	}
	return value
}
