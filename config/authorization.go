package config

import (
	"strings"

	"klamm/internal/acl"
)

// Authorization holds the settings of the authorizer.
type Authorization struct {
	Enabled    bool
	SuperUsers []string
	// AllowWithoutACLs opens a resource that no ACL covers to everyone.
	AllowWithoutACLs bool
}

const (
	aclAuthorizer = "kafka.security.authorizer.AclAuthorizer"
	// simpleACLAuthorizer is its name until Kafka 2.8. The znodes are the same.
	simpleACLAuthorizer = "kafka.security.auth.SimpleAclAuthorizer"
)

var authorizationSettings = section{title: "ACLs", settings: []setting{
	{name: "authorizer.class.name", kind: stringKind, initial: "",
		valid: rule{aclAuthorizer + " or empty: Klamm cannot load another, and must not run without its rules", func(v value) bool {
			return v.text == "" || v.text == aclAuthorizer || v.text == simpleACLAuthorizer
		}},
		help: "Switches on the ACLs in ZooKeeper. The older name, " + simpleACLAuthorizer + ", does too."},
	{name: "super.users", kind: stringKind, initial: unset, unlisted: true,
		valid: readableBy("principals with semicolons between, as in User:alice;User:bob", parseSuperUsers),
		help:  "Those who may do anything, whatever the ACLs say."},
	{name: "allow.everyone.if.no.acl.found", kind: booleanKind, initial: "false", unlisted: true,
		help: "Whether everyone may use a resource that no ACL covers."},
	{name: "authorizer.zookeeper.url", kind: stringKind, initial: unset, unlisted: true,
		help: "If set, it must equal zookeeper.connect: Klamm reads ACLs from no other ensemble."},
}}

func parseSuperUsers(v value) (principals []string, ok bool) {
	for item := range strings.SplitSeq(v.text, ";") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		} else if acl.CheckPrincipal(item) != nil {
			return nil, false
		}
		principals = append(principals, item)
	}
	return principals, true
}

func (b *Broker) readAuthorization() []problem {
	get := b.values.get
	b.Authorization = Authorization{
		Enabled:          get("authorizer.class.name").text != "",
		AllowWithoutACLs: get("allow.everyone.if.no.acl.found").boolean(),
	}
	b.Authorization.SuperUsers, _ = parseSuperUsers(get("super.users"))
	if url := strings.Join(get("authorizer.zookeeper.url").list(), ","); url != "" && url != b.ZooKeeperConnect {
		return []problem{problemf("authorizer.zookeeper.url", "Klamm reads ACLs only from zookeeper.connect; copy them there first")}
	}
	return nil
}
