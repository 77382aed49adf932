package consumer

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/tools/internal/props"
)

// recordFormat prints records as Kafka's DefaultMessageFormatter does.
type recordFormat struct {
	timestamp, partition, offset, headers, key, value bool

	separator, lineSeparator, headersSeparator, null string
	keyText, valueText, headerText                   deserializer
}

func newRecordFormat(p *props.Set) recordFormat {
	return recordFormat{
		timestamp:        p.Bool("print.timestamp", false),
		partition:        p.Bool("print.partition", false),
		offset:           p.Bool("print.offset", false),
		headers:          p.Bool("print.headers", false),
		key:              p.Bool("print.key", false),
		value:            p.Bool("print.value", true),
		separator:        p.Text("key.separator", "\t"),
		lineSeparator:    p.Text("line.separator", "\n"),
		headersSeparator: p.Text("headers.separator", ","),
		null:             p.Text("null.literal", "null"),
		keyText:          takeDeserializer(p, "key.deserializer"),
		valueText:        takeDeserializer(p, "value.deserializer"),
		headerText:       takeDeserializer(p, "headers.deserializer"),
	}
}

func (f recordFormat) format(record *kgo.Record) (string, error) {
	var failure error
	text := func(data []byte, deserialize deserializer) string {
		if data == nil {
			return f.null
		}
		shown, err := deserialize(data)
		failure = cmp.Or(failure, err)
		return shown
	}
	var fields []string
	if f.timestamp {
		fields = append(fields, timestampOf(record))
	}
	if f.partition {
		fields = append(fields, fmt.Sprintf("Partition:%d", record.Partition))
	}
	if f.offset {
		fields = append(fields, fmt.Sprintf("Offset:%d", record.Offset))
	}
	if f.headers {
		var pairs []string
		for _, header := range record.Headers {
			pairs = append(pairs, header.Key+":"+text(header.Value, f.headerText))
		}
		fields = append(fields, cmp.Or(strings.Join(pairs, f.headersSeparator), "NO_HEADERS"))
	}
	if f.key {
		fields = append(fields, text(record.Key, f.keyText))
	}
	if f.value {
		fields = append(fields, text(record.Value, f.valueText))
	}
	if failure != nil || len(fields) == 0 {
		return "", failure
	}
	return strings.Join(fields, f.separator) + f.lineSeparator, nil
}

func timestampOf(record *kgo.Record) string {
	switch record.Attrs.TimestampType() {
	case 0:
		return fmt.Sprintf("CreateTime:%d", record.Timestamp.UnixMilli())
	case 1:
		return fmt.Sprintf("LogAppendTime:%d", record.Timestamp.UnixMilli())
	default:
		return "NO_TIMESTAMP"
	}
}

type deserializer func(data []byte) (string, error)

const deserializerPackage = "org.apache.kafka.common.serialization."

func takeDeserializer(p *props.Set, key string) deserializer {
	return props.Choice(p, key, deserializerPackage+"StringDeserializer", map[string]deserializer{
		deserializerPackage + "StringDeserializer":  func(data []byte) (string, error) { return string(data), nil },
		deserializerPackage + "ShortDeserializer":   integerOfSize(2),
		deserializerPackage + "IntegerDeserializer": integerOfSize(4),
		deserializerPackage + "LongDeserializer":    integerOfSize(8),
	})
}

// integerOfSize reads a signed big-endian number.
func integerOfSize(size int) deserializer {
	return func(data []byte) (string, error) {
		if len(data) != size {
			return "", fmt.Errorf("its deserializer takes %d bytes, and the data has %d", size, len(data))
		}
		number := int64(int8(data[0]))
		for _, next := range data[1:] {
			number = number<<8 | int64(next)
		}
		return strconv.FormatInt(number, 10), nil
	}
}
