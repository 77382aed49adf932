package java

import (
	"fmt"
	"strings"
	"time"
)

// dateFields are the parts of Java's SimpleDateFormat that are known, as Go's layouts.
var dateFields = map[string]string{
	"yyyy": "2006", "yy": "06", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1", "dd": "02", "d": "2", "EEE": "Mon",
	"HH": "15", "hh": "03", "h": "3", "a": "PM", "mm": "04", "ss": "05", "SSS": ".000", "z": "MST", "Z": "-0700", "XXX": "Z07:00",
}

// FormatDate writes a time in a SimpleDateFormat pattern. An error depends on the pattern alone.
func FormatDate(pattern string, at time.Time) (string, error) {
	var text strings.Builder
	for quoted := false; pattern != ""; {
		first, length := pattern[0], 1
		switch isLetter := 'a' <= first && first <= 'z' || 'A' <= first && first <= 'Z'; {
		case strings.HasPrefix(pattern, "''"):
			text.WriteByte(first)
			length = 2
		case first == '\'':
			quoted = !quoted
		case quoted || !isLetter:
			text.WriteByte(first)
		default:
			length = len(pattern) - len(strings.TrimLeft(pattern, pattern[:1]))
			layout, known := dateFields[pattern[:length]]
			if !known {
				return "", fmt.Errorf("%q is not known; yyyy, MM, dd, HH, mm, ss, SSS and Z are", pattern[:length])
			}
			// Go writes a fraction of a second only behind a dot.
			text.WriteString(strings.TrimPrefix(at.Format(layout), "."))
		}
		pattern = pattern[length:]
	}
	return text.String(), nil
}
