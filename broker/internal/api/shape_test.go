package api

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/internal/wire"
)

// fill gives every field a value and every list two elements.
func fill(value reflect.Value) {
	switch value.Kind() {
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() {
				fill(inner)
			}
		}
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 2, 2))
		fallthrough
	case reflect.Array:
		for i := range value.Len() {
			fill(value.Index(i))
		}
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem())
	case reflect.String:
		value.SetString("text!")
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Float64:
		value.SetFloat(0x71)
	case reflect.Uint8:
		value.SetUint(0x71)
	default:
		value.SetInt(0x71)
	}
}

// A shape that strays from the real layout would refuse good requests, or let
// through counts that it had not seen.
func TestEveryShapeMatchesKmsg(t *testing.T) {
	for _, a := range NewServer(Parts{}).apis {
		for version := a.min; version <= a.max; version++ {
			name := fmt.Sprintf("%s v%d", a.key.Name(), version)
			request := a.key.Request()
			fill(reflect.ValueOf(request).Elem())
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
