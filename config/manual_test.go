package config

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/configuration.md")

const (
	manualPath   = "../docs/configuration.md"
	manualMarker = "<!-- From here on, written by: go test ./config -update -->\n"
)

func TestManualIsCurrent(t *testing.T) {
	page, err := os.ReadFile(manualPath)
	require.NoError(t, err)
	prose, tables, found := strings.Cut(string(page), manualMarker)
	require.True(t, found, "the page must hold %s", manualMarker)
	if *update {
		tables = manualTables()
		require.NoError(t, os.WriteFile(manualPath, []byte(prose+manualMarker+tables), 0o644))
	}
	require.Equal(t, manualTables(), tables, "run: go test ./config -update")
}

func manualTables() string {
	var page strings.Builder
	page.WriteString("\n## Topic settings\n\nAll are live, and so is the broker setting that gives each its default.\n\n" +
		"| Setting | On the broker | Type | Default | Meaning |\n| --- | --- | --- | --- | --- |\n")
	for _, s := range topicSettings {
		if s.support == honoured {
			fmt.Fprintf(&page, "| `%s` | %s | %s | %s | %s |\n", s.name, code(s.brokerName), typeAndRange(s), shownDefault(s), s.help)
		}
	}
	for _, section := range honouredSections {
		fmt.Fprintf(&page, "\n## %s\n\n| Setting | Type | Default | Live | Meaning |\n| --- | --- | --- | --- | --- |\n", section.title)
		for _, s := range section.settings {
			fmt.Fprintf(&page, "| `%s` | %s | %s | %s | %s |\n",
				s.name, typeAndRange(s), shownDefault(s), map[bool]string{true: "yes"}[s.live]+map[bool]string{true: "by listener"}[s.liveForListener], s.help)
		}
	}
	writeOthers(&page, refused, "Refused unless left at the default")
	writeOthers(&page, unsupported, "Not supported")
	writeOthers(&page, meaningless, "Without meaning in Klamm")
	return page.String()
}

func writeOthers(page *strings.Builder, class support, title string) {
	var reasons []string
	names := map[string][]string{}
	for _, s := range slices.Concat(brokerSettings(), topicSettings) {
		if s.support == class {
			if names[s.help] == nil {
				reasons = append(reasons, s.help)
			}
			names[s.help] = append(names[s.help], code(s.name))
		}
	}
	fmt.Fprintf(page, "\n## %s\n\n| Why | Settings |\n| --- | --- |\n", title)
	for _, reason := range reasons {
		fmt.Fprintf(page, "| %s | %s |\n", reason, strings.Join(names[reason], ", "))
	}
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func typeAndRange(s setting) string {
	name := [...]string{booleanKind: "boolean", stringKind: "string", intKind: "int", shortKind: "short", longKind: "long", doubleKind: "double", listKind: "list", classKind: "class", passwordKind: "password"}[s.kind]
	if s.valid.text == "" {
		return name
	}
	return name + ": " + advice.Split(s.valid.text, 2)[0]
}

// advice starts the part of a rule's text that is for someone who has broken it.
var advice = regexp.MustCompile(`[;:] `)

func shownDefault(s setting) string {
	switch s.initial {
	case unset:
		return "unset"
	case "":
		return "empty"
	case maxInt, maxLong, "1.7976931348623157E308":
		return "no limit"
	default:
		return code(s.initial)
	}
}
