package jsonfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
)

// Value is a part of a file, which knows where it stands.
type Value struct {
	document *document
	node     *hujson.Value
	name     string // What errors call it.
}

// Line is where the value starts, counted from 1.
func (v Value) Line() int { return v.document.lineAt(v.node.StartOffset) }

// Errorf returns an error that starts with the file and the value's line.
func (v Value) Errorf(format string, args ...any) error {
	return v.document.errorAt(v.node.StartOffset, fmt.Sprintf(format, args...))
}

func (v Value) wrongKind(wanted string) error {
	return v.Errorf("%s must be %s, and is %.40q", v.name, wanted, v.document.text[v.node.StartOffset:v.node.EndOffset])
}

// Object returns the members of an object that has every required key, each once, and no unknown one.
func (v Value) Object(required []string, optional ...string) (map[string]Value, error) {
	object, ok := v.node.Value.(*hujson.Object)
	if !ok {
		return nil, v.wrongKind("an object")
	}
	known := slices.Concat(required, optional)
	fields := make(map[string]Value, len(object.Members))
	for i := range object.Members {
		member := &object.Members[i]
		name := Value{v.document, &member.Name, "a key"}
		key, err := name.Text()
		if err != nil {
			return nil, err
		}
		if !slices.Contains(known, key) {
			return nil, name.Errorf("unknown key %.40q; %s takes %s", key, v.name, strings.Join(known, ", "))
		}
		if earlier, repeated := fields[key]; repeated {
			return nil, name.Errorf("key %q is also on line %d", key, earlier.Line())
		}
		fields[key] = Value{v.document, &member.Value, `"` + key + `"`}
	}
	for _, key := range required {
		if _, present := fields[key]; !present {
			return nil, v.Errorf("%s has no %q", v.name, key)
		}
	}
	return fields, nil
}

// List returns the elements of an array.
func (v Value) List() ([]Value, error) {
	array, ok := v.node.Value.(*hujson.Array)
	if !ok {
		return nil, v.wrongKind("a list")
	}
	elements, name := make([]Value, len(array.Elements)), "an entry of "+v.name
	for i := range array.Elements {
		elements[i] = Value{v.document, &array.Elements[i], name}
	}
	return elements, nil
}

// VersionedList reads the frame that Kafka's files share, {"version":1,KEY:[...]}.
// The version may be left out, and the list may not be empty.
func (v Value) VersionedList(key string) ([]Value, error) {
	fields, err := v.Object([]string{key}, "version")
	if err != nil {
		return nil, err
	}
	if version, given := fields["version"]; given {
		if _, err := version.Int(1, 1); err != nil {
			return nil, version.wrongKind("1")
		}
	}
	elements, err := fields[key].List()
	if err == nil && len(elements) == 0 {
		err = fields[key].Errorf("%q is empty", key)
	}
	return elements, err
}

// Text returns a string.
func (v Value) Text() (string, error) {
	literal, ok := v.node.Value.(hujson.Literal)
	if !ok || literal.Kind() != '"' {
		return "", v.wrongKind("a string")
	}
	return literal.String(), nil
}

// Int returns a whole number within bounds. Exports from data frames write 3 as 3.0.
func (v Value) Int(least, most int64) (int64, error) {
	literal, _ := v.node.Value.(hujson.Literal)
	number, err := strconv.ParseInt(strings.TrimSuffix(literal.String(), ".0"), 10, 64)
	if err != nil || number < least || number > most {
		return 0, v.wrongKind(fmt.Sprintf("a whole number from %d to %d", least, most))
	}
	return number, nil
}
