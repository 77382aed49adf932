package coordinator

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPartitionForIsJavasHash(t *testing.T) {
	for key, hash := range map[string]int{
		"":                   0,
		"hello":              99162322,
		"é":                  233,        // One UTF-16 unit, and two bytes.
		"😀":                  1772899,    // A surrogate pair.
		"consumer-group":     1738392088, // Negative in Java.
		"polygenelubricants": 0,          // The lowest int32.
	} {
		require.EqualValues(t, hash, PartitionFor(key, math.MaxInt32), key)
	}
}
