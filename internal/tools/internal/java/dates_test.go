package java

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestFormatDate(t *testing.T) {
	at := time.Date(2024, 3, 9, 17, 4, 5, 60e6, time.FixedZone("CET", 3600))
	for pattern, want := range map[string]string{
		"yyyy-MM-dd HH:mm:ss:SSS":      "2024-03-09 17:04:05:060",
		"yyyy-MM-dd'T'HH:mm:ss.SSSXXX": "2024-03-09T17:04:05.060+01:00",
		"h 'o''clock' a, 1 März":       "",
		"h 'o''clock' a, 2006 €":       "5 o'clock PM, 2006 €",
	} {
		got, err := FormatDate(pattern, at)
		require.Equal(t, want, got, pattern)
		require.Equal(t, want == "", err != nil, pattern)
	}
}
