package protocol_test

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// masked are the fields that hold an id, a time or a fact of the machine. Only their sign counts.
var masked = []string{
	"Port", "SessionID", "ProducerID", "ProducerIDStart", "StartTimestamp", "TotalBytes", "UsableBytes",
}

// maskedText is the same for strings, of which it counts only whether they are there.
var maskedText = []string{"ClusterID", "Dir"}

// identifying are the fields by which the entries of two lists are paired,
// since the protocol gives their order no meaning.
var identifying = []string{
	"ApiKey", "Topic", "Partition", "Name", "Key", "Group", "TransactionalID", "User", "Feature", "ResourceType", "ResourceName",
	"ResourcePatternType", "Principal", "Operation", "PermissionType", "Host", "Entity", "Type", "Mechanism", "ProtocolMetadata", "ErrorCode",
}

var uuid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// differences compares two replies field by field, and gives a line for each
// that differs, as "Topics[a].ErrorCode: KAFKA'S / KLAMM'S".
func differences(kafka, klamm answer) []string {
	if (kafka.response == nil || klamm.response == nil) && (kafka.outcome() != klamm.outcome() || klamm.silent) {
		return []string{fmt.Sprintf("reply: %s / %s", kafka.outcome(), klamm.outcome())}
	}
	lines := compare("", "", reflect.ValueOf(kafka.response), reflect.ValueOf(klamm.response))
	// Whatever else differs follows from a different error.
	if codes := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.Contains(line, "ErrorCode: ") }); len(codes) > 0 {
		return codes
	}
	return lines
}

func (a answer) outcome() string {
	switch {
	case a.silent:
		return "silent"
	case a.response == nil:
		return "hung up"
	default:
		return fmt.Sprint("error ", firstError(a.response))
	}
}

func compare(path, name string, a, b reflect.Value) (lines []string) {
	a, b = reflect.Indirect(a), reflect.Indirect(b)
	switch both := a.IsValid() && b.IsValid(); {
	case both && a.Kind() == reflect.Struct && name != "UnknownTags":
		for field, inner := range a.Fields() {
			lines = append(lines, compare(strings.TrimPrefix(path+"."+field.Name, "."), field.Name, inner, b.FieldByIndex(field.Index))...)
		}
	case both && a.Kind() == reflect.Slice && a.Type().Elem().Kind() == reflect.Struct && a.Len()+b.Len() > 0:
		left, right := byIdentity(a), byIdentity(b)
		ids := slices.AppendSeq(slices.Collect(maps.Keys(left)), maps.Keys(right))
		slices.Sort(ids)
		for _, id := range slices.Compact(ids) {
			lines = append(lines, compare(path+"["+id+"]", "", left[id], right[id])...)
		}
	// Kafka fills up what it converts to an old format with part of a message at offset -1.
	case name == "RecordBatches" && b.Len() > 0 && bytes.HasPrefix(a.Bytes(), slices.Concat(b.Bytes(), []byte{0xff})):
		lines = append(lines, path+": padded / not")
	case mask(name, a) != mask(name, b):
		lines = append(lines, fmt.Sprintf("%s: %s / %s", path, mask(name, a), mask(name, b)))
	}
	return lines
}

func byIdentity(list reflect.Value) map[string]reflect.Value {
	type entry struct {
		id, rank string
		value    reflect.Value
	}
	var entries []entry
	for _, value := range list.Seq2() {
		var parts []string
		rank := ""
		for _, name := range identifying {
			if field := value.FieldByName(name); name == "ErrorCode" {
				rank = show(field) // It only orders entries that are otherwise alike.
			} else if field.IsValid() {
				parts = append(parts, strings.Trim(show(field), `"`))
			}
		}
		entries = append(entries, entry{strings.Join(parts, " "), rank, value})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.rank, b.rank) })
	found := map[string]reflect.Value{}
	for _, e := range entries {
		for found[e.id].IsValid() {
			e.id += "'"
		}
		found[e.id] = e.value
	}
	return found
}

func mask(name string, value reflect.Value) string {
	switch {
	case !value.IsValid():
	case slices.Contains(masked, name) && value.Int() >= 0 && name != "SessionID", name == "SessionID" && value.Int() != 0:
		return "some"
	case slices.Contains(maskedText, name) && value.Len() > 0, value.Kind() == reflect.Array && !value.IsZero():
		return "some"
	}
	return show(value)
}

func show(value reflect.Value) string {
	value = reflect.Indirect(value)
	var parts []string
	switch kind := value.Kind(); {
	case kind == reflect.Invalid, kind == reflect.Slice && value.IsNil():
		return "null"
	case kind == reflect.String:
		return fmt.Sprintf("%q", uuid.ReplaceAllString(value.String(), "ID"))
	case kind == reflect.Array, kind == reflect.Slice && value.Type().Elem().Kind() == reflect.Uint8:
		return fmt.Sprintf("%x.", value)
	case kind == reflect.Slice:
		for _, element := range value.Seq2() {
			parts = append(parts, show(element))
		}
		return fmt.Sprint(parts)
	case value.Type() == reflect.TypeFor[kmsg.Tags]():
		return fmt.Sprint(value)
	case kind == reflect.Struct:
		for field, inner := range value.Fields() {
			if field.Name != "UnknownTags" {
				parts = append(parts, show(inner))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	case value.CanInt():
		return fmt.Sprint(value.Int())
	default:
		return fmt.Sprint(value)
	}
}
