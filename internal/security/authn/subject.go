package authn

import (
	"encoding/asn1"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// attributeNames are all that RFC 2253 has names for.
var attributeNames = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.25": "DC", "0.9.2342.19200300.100.1.1": "UID",
}

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// The name's ending tells encoding/asn1 what this is.
type attributeSET []attribute

var specialInName = regexp.MustCompile(`[,=+<>#;"\\]|^[ \r]+|[ \r]+$`)

// distinguishedName writes a subject exactly as Java does, since ACLs have it
// that way. Go's own form reorders the attributes, and names other ones.
func distinguishedName(raw []byte) (string, error) {
	var sets []attributeSET
	if _, err := asn1.Unmarshal(raw, &sets); err != nil {
		return "", fmt.Errorf("the certificate's subject: %w", err)
	}
	var parts []string
	for _, set := range slices.Backward(sets) {
		var attributes []string
		for _, a := range set {
			attributes = append(attributes, a.String())
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ","), nil
}

func (a attribute) String() string {
	var text string
	name, named := attributeNames[a.Type.String()]
	if !named {
		name = a.Type.String()
	}
	if _, err := asn1.Unmarshal(a.Value.FullBytes, &text); err != nil || !named {
		return fmt.Sprintf("%s=#%x", name, a.Value.FullBytes)
	}
	text = specialInName.ReplaceAllStringFunc(text, func(special string) string {
		return `\` + strings.Join(strings.Split(special, ""), `\`)
	})
	return name + "=" + strings.ReplaceAll(text, "\x00", `\00`)
}

// subjectRules are the value of ssl.principal.mapping.rules (KIP-371).
type subjectRules []rewrite

var subjectRule = regexp.MustCompile(`^\s*(?:DEFAULT|RULE:((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?))\s*(?:,\s*|$)`)

func parseSubjectRules(text string) (rules subjectRules, err error) {
	for text != "" {
		parts := subjectRule.FindStringSubmatch(text)
		if parts == nil {
			return nil, fmt.Errorf("%q is neither DEFAULT nor RULE:pattern/replacement/ with L or U", text)
		}
		var rule rewrite
		if !strings.HasPrefix(strings.TrimSpace(text), "DEFAULT") {
			if rule, err = newRewrite(parts[1], parts[1], parts[2], parts[3]); err != nil {
				return nil, err
			}
			rule.everywhere = true
		}
		rules, text = append(rules, rule), text[len(parts[0]):]
	}
	return rules, nil
}

func (rules subjectRules) apply(subject string) (name string, mapped bool) {
	for _, rule := range rules {
		if name, mapped = rule.apply(subject); mapped {
			break
		}
	}
	return name, mapped
}
