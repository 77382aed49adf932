package authn

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// rewrite is what the rules for certificates and for Kerberos have in common.
// The zero value applies to every name, and leaves it as it is.
type rewrite struct {
	guard      *regexp.Regexp // It must match all of the name.
	from       *regexp.Regexp
	to         string
	everywhere bool
	letterCase string // L, U or empty.
}

// newRewrite takes Java's syntax. An empty guard or from stands for none.
func newRewrite(guard, from, to, letterCase string) (r rewrite, err error) {
	r.letterCase = letterCase
	if from != "" {
		if r.from, err = regexp.Compile(from); err == nil {
			r.to = templateOf(to, r.from.NumSubexp())
		}
	}
	if guard != "" && err == nil {
		r.guard, err = regexp.Compile(`^(?:` + guard + `)$`)
	}
	if err != nil {
		return r, fmt.Errorf("%w; Klamm's patterns have no lookaround and no backreferences", err)
	}
	return r, nil
}

var replacementPart = regexp.MustCompile(`\\.|\$\{\w+\}|\$\d*`)

// templateOf turns a replacement of Java's into one of Go's. In Java, $12 is
// group 1 and then a 2 unless there are twelve groups.
func templateOf(replacement string, groups int) string {
	return replacementPart.ReplaceAllStringFunc(replacement, func(part string) string {
		if part[0] == '\\' {
			return strings.ReplaceAll(part[1:], "$", "$$")
		} else if strings.HasPrefix(part, "${") {
			return part
		}
		for end := len(part); end > 1; end-- {
			if group, err := strconv.Atoi(part[1:end]); err == nil && group <= groups {
				return fmt.Sprintf("${%d}%s", group, part[end:])
			}
		}
		return "$" + part
	})
}

func (r rewrite) apply(name string) (string, bool) {
	if r.guard != nil && !r.guard.MatchString(name) {
		return "", false
	}
	if r.from != nil && r.everywhere {
		name = r.from.ReplaceAllString(name, r.to)
	} else if r.from != nil {
		if match := r.from.FindStringSubmatchIndex(name); match != nil {
			name = name[:match[0]] + string(r.from.ExpandString(nil, r.to, name, match)) + name[match[1]:]
		}
	}
	switch r.letterCase {
	case "L":
		name = strings.ToLower(name)
	case "U":
		name = strings.ToUpper(name)
	}
	return name, true
}
