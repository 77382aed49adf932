package security

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// LoginModule is one entry of a JAAS configuration. Klamm loads no classes: it
// knows some by name, and reads their options as they do.
type LoginModule struct {
	Class   string
	Options map[string]string
}

// Flag reports whether an option is true.
func (m LoginModule) Flag(option string) bool { return strings.EqualFold(m.Options[option], "true") }

// ParseJAAS reads a value of sasl.jaas.config, which holds one module.
func ParseJAAS(text string) (LoginModule, error) {
	s := newScanner(text)
	module := s.module()
	if s.token != endToken {
		s.expected("nothing after the one login module")
	}
	return module, s.err
}

// JAASSection returns the first of the named sections that the JAAS file has.
// That is the file which -Djava.security.auth.login.config names in $KAFKA_OPTS.
// Without such a file or section it returns no modules.
func JAASSection(names ...string) ([]LoginModule, error) {
	path, _ := SystemProperty("java.security.auth.login.config")
	if path == "" {
		return nil, nil
	}
	// To Java a second = means "and no other file", and a URL is as good as a path.
	sections, err := ReadJAASFile(strings.TrimPrefix(strings.TrimPrefix(path, "="), "file:"))
	for _, name := range names {
		if modules, found := sections[name]; found {
			return modules, nil
		}
	}
	return nil, err
}

// ReadJAASFile returns the modules of each section, such as KafkaServer.
func ReadJAASFile(path string) (map[string][]LoginModule, error) {
	data, err := ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, fmt.Errorf("the JAAS file: %w", err)
	}
	sections, s := map[string][]LoginModule{}, newScanner(string(data))
	s.expand = expandProperties
	for s.token != endToken {
		if _, repeated := sections[s.text]; repeated {
			s.expected("a section that is not in the file already")
		}
		name := s.word("the name of a section")
		s.skip('{')
		sections[name] = nil
		for s.token != '}' && s.token != endToken {
			sections[name] = append(sections[name], s.module())
		}
		s.skip('}')
		s.skip(';')
	}
	if s.err != nil {
		return nil, fmt.Errorf("%s, line %d: %w", path, s.line, s.err)
	}
	return sections, nil
}

var className = regexp.MustCompile(`^[\pL_$][\pL\d_$.]*$`)

func (s *scanner) module() LoginModule {
	if s.token == wordToken && !className.MatchString(s.text) {
		s.expected("the class of a login module, without quotes around the whole")
	}
	module := LoginModule{Class: s.word("the class of a login module"), Options: map[string]string{}}
	if !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(s.text)) {
		s.expected(`"required" after the class of the login module`)
	}
	s.advance()
	for s.token != ';' && s.err == nil {
		key := s.word(`an option or the ";" that ends the login module`)
		s.skip('=')
		module.Options[key] = s.value()
	}
	s.skip(';')
	return module
}

func (s *scanner) value() string {
	if s.expand != nil {
		var err error
		if s.text, err = s.expand(s.text); err != nil {
			s.fail(err)
		}
	}
	return s.word("the value of an option, in straight double quotes")
}

var propertyReference = regexp.MustCompile(`\$\{[^{}]*\}`)

// expandProperties replaces each ${name} in a file's value, as Java does.
func expandProperties(value string) (expanded string, err error) {
	expanded = propertyReference.ReplaceAllStringFunc(value, func(reference string) string {
		name := reference[2 : len(reference)-1]
		if property, set := SystemProperty(name); set {
			return property
		}
		switch name {
		case "/", "file.separator":
			return "/"
		case "user.home":
			return os.Getenv("HOME")
		}
		err = errors.New("a value has a ${property} that $KAFKA_OPTS does not set with -D")
		return ""
	})
	return expanded, err
}
