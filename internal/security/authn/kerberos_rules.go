package authn

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// kerberosRules are the value of sasl.kerberos.principal.to.local.rules, which
// follow auth_to_local of krb5.conf.
type kerberosRules []kerberosRule

type kerberosRule struct {
	components int    // Those of the principals that it is for; 0 in DEFAULT.
	format     string // $0 is the realm, and $1 the first component.
	rewrite
}

var (
	kerberosRuleSyntax = regexp.MustCompile(`^RULE:\[([1-9]):([^\]]*)\](?:\(([^)]*)\))?(?:s/([^/]*)/([^/]*)/(g)?)?/?([LU])?$`)
	componentReference = regexp.MustCompile(`\$\d*`)
)

func parseKerberosRules(texts []string) (rules kerberosRules, err error) {
	for _, text := range texts {
		var rule kerberosRule
		if text != "DEFAULT" {
			parts := kerberosRuleSyntax.FindStringSubmatch(text)
			if parts == nil {
				return nil, fmt.Errorf("%q is neither DEFAULT nor RULE:[n:format](pattern)s/from/to/", text)
			}
			if rule.rewrite, err = newRewrite(parts[3], parts[4], parts[5], parts[7]); err != nil {
				return nil, err
			}
			rule.components, rule.format, rule.everywhere = int(parts[1][0]-'0'), parts[2], parts[6] != ""
		}
		for _, reference := range componentReference.FindAllString(rule.format, -1) {
			if n, err := strconv.Atoi(reference[1:]); err != nil || n > rule.components {
				return nil, fmt.Errorf("%q has no component %s", text, reference)
			}
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func (rules kerberosRules) apply(components []string, realm, defaultRealm string) (string, error) {
	principal := strings.Join(components, "/") + "@" + realm
	for _, rule := range rules {
		name, mapped := components[0], rule.components == 0 && len(components) <= 2 && realm == defaultRealm
		if rule.components == len(components) {
			name, mapped = rule.apply(componentReference.ReplaceAllStringFunc(rule.format, func(reference string) string {
				n, _ := strconv.Atoi(reference[1:])
				return append([]string{realm}, components...)[n]
			}))
		}
		if mapped && strings.ContainsAny(name, "/@") {
			return "", fmt.Errorf("sasl.kerberos.principal.to.local.rules leave a / or @ in the name of %q", principal)
		} else if mapped {
			return name, nil
		}
	}
	return "", fmt.Errorf("none of sasl.kerberos.principal.to.local.rules applies to %q", principal)
}
