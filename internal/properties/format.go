package properties

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf16"
)

// Format writes values in ASCII, sorted by key, so that both Parse and Java
// read them back unchanged.
func Format(values map[string]string) []byte {
	var out []byte
	for _, key := range slices.Sorted(maps.Keys(values)) {
		out = appendEscaped(out, key, ` =:#!\`)
		out = append(out, '=')
		if strings.HasPrefix(values[key], " ") {
			out = append(out, '\\')
		}
		out = appendEscaped(out, values[key], `\`)
		out = append(out, '\n')
	}
	return out
}

func appendEscaped(out []byte, text, special string) []byte {
	for _, unit := range utf16.Encode([]rune(text)) {
		switch {
		case unit < ' ' || unit > '~':
			out = fmt.Appendf(out, `\u%04X`, unit)
		case strings.IndexByte(special, byte(unit)) >= 0:
			out = append(out, '\\', byte(unit))
		default:
			out = append(out, byte(unit))
		}
	}
	return out
}
