package api

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/internal/fuzztest"
	"klamm/internal/wire"
)

// A shape that strays from the real layout would refuse good requests, or let
// through counts that it had not seen.
func TestEveryShapeMatchesKmsg(t *testing.T) {
	for _, a := range NewServer(Parts{}).apis {
		for version := a.min; version <= a.max; version++ {
			name := fmt.Sprintf("%s v%d", a.key.Name(), version)
			request := a.key.Request()
			fuzztest.Fill(reflect.ValueOf(request).Elem(), "text!", 0x71)
			request.SetVersion(version)
			header := wire.RequestHeader{Key: a.key, Version: version, Flexible: version >= a.flexibleFrom}
			require.Equal(t, request.IsFlexible(), header.Flexible, name)

			body := request.AppendTo(nil)
			trailing, err := a.shape.Check(header, body)
			require.NoError(t, err, name)
			require.Empty(t, trailing, name)
			for length := range len(body) {
				_, err := a.shape.Check(header, body[:length])
				require.Error(t, err, "%s cut to %d bytes", name, length)
			}
		}
	}
}
