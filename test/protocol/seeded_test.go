package protocol_test

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var seed = flag.Uint64("seed", 1, "chooses which variants of a request are sent at its older versions")

// variant is a request that differs from the sound one as its label says.
type variant struct {
	label string
	body  []byte
}

const sound = "sound"

// variants returns the sound request, and then every one that a single change
// makes of it on the wire: another value, or a list that is null, empty or doubled.
func (s subject) variants(version int16) []variant {
	request := s.key.Request()
	request.SetVersion(version)
	if s.key == kmsg.Produce && version < 3 {
		s.values = map[string]choices{"Acks": s.values["Acks"], "Records": append(choices{oldMessage("a")}, s.values["Records"]...)}
	}
	var edits []edit
	s.fill(reflect.ValueOf(request).Elem(), "", &edits)
	all := []variant{{sound, request.AppendTo(nil)}}
	for _, e := range edits {
		before := reflect.ValueOf(e.field.Interface())
		e.field.Set(e.value)
		body := request.AppendTo(nil)
		if !slices.ContainsFunc(all, func(v variant) bool { return bytes.Equal(v.body, body) }) {
			all = append(all, variant{e.label, body})
		}
		e.field.Set(before)
	}
	return all
}

type edit struct {
	label        string
	field, value reflect.Value
}

// fill makes a struct sound, and adds the edits that can be made to it.
func (s subject) fill(target reflect.Value, parent string, edits *[]edit) {
	for declared, field := range target.Fields() {
		if declared.Name == "Version" || declared.Name == "UnknownTags" {
			continue
		}
		name := declared.Name
		qualified := parent + "." + name
		options := values[name]
		for _, key := range []string{name, qualified} {
			if own, ok := s.values[key]; ok {
				options = own
			}
		}
		offer := func(label string, value reflect.Value) {
			*edits = append(*edits, edit{fmt.Sprintf("%s.%s=%.24s", cmp.Or(parent, "request"), name, label), field, value})
		}
		kind := field.Type()
		isList := kind.Kind() == reflect.Slice && kind.Elem().Kind() != reflect.Uint8
		switch {
		case kind.Kind() == reflect.Struct:
			s.fill(field, name, edits)
		case kind.Kind() == reflect.Bool:
			offer("flipped", reflect.ValueOf(!field.Bool()))
		case isList && options != nil && len(options) == 0: // It is to stay empty.
			continue
		case isList && kind.Elem().Kind() == reflect.Struct:
			field.Set(reflect.MakeSlice(kind, 1, 1))
			field.Index(0).Addr().Interface().(interface{ Default() }).Default()
			s.fill(field.Index(0), name, edits)
		case len(options) > 0:
			field.Set(convert(options[0], kind))
			for _, option := range options[1:] {
				offer(show(reflect.ValueOf(option)), convert(option, kind))
			}
		}
		if isList {
			offer("empty", reflect.MakeSlice(kind, 0, 0))
			offer("null", reflect.Zero(kind))
			offer("doubled", reflect.AppendSlice(field, field))
		}
	}
}

func convert(option any, to reflect.Type) reflect.Value {
	switch {
	case option == nil:
		return reflect.Zero(to)
	case to.Kind() == reflect.Pointer:
		pointer := reflect.New(to.Elem())
		pointer.Elem().Set(convert(option, to.Elem()))
		return pointer
	case to.Kind() == reflect.Slice && to.Elem().Kind() != reflect.Uint8:
		return reflect.Append(reflect.Zero(to), convert(option, to.Elem()))
	default:
		return reflect.ValueOf(option).Convert(to)
	}
}

// plan says how many variants beside the sound request are sent at the newest
// version, and at each older one.
type plan struct{ newest, older int }

// script sends the variants that the plan and the seed choose, at each version.
func (s subject) script(served kmsg.ApiVersionsResponseApiKey, p plan) func(recording) {
	key := s.key
	return func(r recording) {
		var shared topicRef
		for version := served.MinVersion; version <= served.MaxVersion; version++ {
			all := s.variants(version)
			others, count := all[1:], p.older
			if version == served.MaxVersion {
				count = p.newest
			}
			random := rand.New(rand.NewPCG(*seed, uint64(key)<<16|uint64(version)))
			random.Shuffle(len(others), reflect.Swapper(others))
			for i, v := range all[:1+min(count, len(others))] {
				f := fixture{side: r.side, conn: r.own, topic: shared, serial: fmt.Sprintf("%d-%d-%d", key, version, i)}
				r.try(v.label, f.resolve(key, version, v.body))
				// What is named twice may be done once or twice, which would show in later replies.
				if shared = f.topic; s.spends || strings.HasSuffix(v.label, "doubled") && key == kmsg.Produce {
					shared = topicRef{}
				}
			}
		}
	}
}
