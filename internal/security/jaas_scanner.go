package security

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Any other token is the character that it consists of.
const (
	endToken rune = -1 - iota
	wordToken
)

// scanner splits JAAS text by the rules of Java's StreamTokenizer. After the
// first error it is at the end. No error shows a token, which may be a password.
type scanner struct {
	rest   string
	line   int
	token  rune
	text   string // Of a word, bare or quoted.
	err    error
	expand func(value string) (string, error)
}

var (
	blanksAndComments = regexp.MustCompile(`^(?:[\x00-\x20]+|//[^\r\n]*|/\*(?s:.*?)\*/)*`)
	lineEnd           = regexp.MustCompile(`\r\n?|\n`)
	bareWord          = regexp.MustCompile(`^[\pL\d_$*.-]+`)
	quotedWord        = regexp.MustCompile(`^(?:"(?:\\.|[^"\\\r\n])*"|'(?:\\.|[^'\\\r\n])*')`)
	escape            = regexp.MustCompile(`\\(?:[0-3][0-7]{2}|[0-7]{1,2}|.)`)
)

func newScanner(text string) *scanner {
	s := &scanner{rest: text, line: 1}
	s.advance()
	return s
}

func (s *scanner) take(pattern *regexp.Regexp) string {
	taken := pattern.FindString(s.rest)
	s.rest = s.rest[len(taken):]
	return taken
}

func (s *scanner) advance() {
	s.line += len(lineEnd.FindAllString(s.take(blanksAndComments), -1))
	s.token, s.text = wordToken, s.take(bareWord)
	switch {
	case s.text != "":
	case s.rest == "":
		s.token = endToken
	case s.rest[0] != '"' && s.rest[0] != '\'':
		character, size := utf8.DecodeRuneInString(s.rest)
		s.token, s.rest = character, s.rest[size:]
	case !quotedWord.MatchString(s.rest):
		s.expected("a closing quote on the same line")
	default:
		quoted := s.take(quotedWord)
		if !utf8.ValidString(quoted) {
			s.expected("text in UTF-8")
		}
		s.text = escape.ReplaceAllStringFunc(quoted[1:len(quoted)-1], unescape)
	}
}

func unescape(sequence string) string {
	if code, err := strconv.ParseUint(sequence[1:], 8, 8); err == nil {
		return string(rune(code))
	}
	if i := strings.Index("abfnrtv", sequence[1:]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return sequence[1:]
}

func (s *scanner) word(what string) string {
	if s.token != wordToken {
		s.expected(what)
	}
	defer s.advance()
	return s.text
}

func (s *scanner) skip(character rune) {
	if s.token != character {
		s.expected(`"` + string(character) + `"`)
	}
	s.advance()
}

func (s *scanner) expected(what string) {
	if s.token == '#' {
		what += "; a comment starts with //"
	}
	s.fail(errors.New("expected " + what))
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
	s.token, s.rest = endToken, ""
}
