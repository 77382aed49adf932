// Package fuzztest holds what the fuzz targets of several packages share.
package fuzztest

import (
	"reflect"
	"runtime/metrics"
	"testing"
)

// Fill gives every field of a message a value, and every list two elements.
func Fill(value reflect.Value, text string, number uint8) {
	switch value.Kind() {
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() {
				Fill(inner, text, number)
			}
		}
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 2, 2))
		fallthrough
	case reflect.Array:
		for i := range value.Len() {
			Fill(value.Index(i), text, number)
		}
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		Fill(value.Elem(), text, number)
	case reflect.String:
		value.SetString(text)
	case reflect.Bool:
		value.SetBool(number != 0)
	case reflect.Float64:
		value.SetFloat(float64(number))
	case reflect.Uint8:
		value.SetUint(uint64(number))
	default:
		value.SetInt(int64(number))
	}
}

// LimitAllocation fails the test if, from now to its end, the process allocates
// more than so many bytes. That catches a parser which believes a stated length.
func LimitAllocation(t *testing.T, most uint64) {
	before := allocated()
	t.Cleanup(func() {
		if used := allocated() - before; used > most {
			t.Errorf("%d bytes were allocated, where %d should do", used, most)
		}
	})
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
