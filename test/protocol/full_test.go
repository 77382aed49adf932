//go:build full

package protocol_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestFullProtocolEveryVariant(t *testing.T) {
	compareUnsecured(t, plan{newest: every, older: every})
}

// On a plaintext listener everyone is one principal, so the ACLs tell clients apart by address.
func TestFullProtocolWithAnAuthorizer(t *testing.T) {
	const stranger = "127.0.0.2"
	c := startComparison(t, map[string]string{
		"authorizer.class.name": "kafka.security.authorizer.AclAuthorizer", "allow.everyone.if.no.acl.found": "true",
	})
	all := slices.Concat(listings, others)
	for _, s := range all {
		if s.refusal == kerr.SecurityDisabled.Code {
			t.Run(s.key.Name(), func(t *testing.T) { c.run(t, s.script(c.served[s.key], plan{newest: every, older: every})) })
		}
	}

	c.run(t, admitOnlyLocalhost)
	c.client = stranger
	for _, s := range all {
		t.Run("denied "+s.key.Name(), func(t *testing.T) { c.run(t, s.script(c.served[s.key], plan{newest: every})) })
	}
	c.requireSeen(t, knownWithAuthorizer)
}

func admitOnlyLocalhost(r recording) {
	r.do(3, &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}}})
	for kind, name := range map[kmsg.ACLResourceType]string{
		kmsg.ACLResourceTypeCluster: "kafka-cluster", kmsg.ACLResourceTypeTopic: "*",
		kmsg.ACLResourceTypeGroup: "*", kmsg.ACLResourceTypeTransactionalId: "*",
	} {
		(&fixture{conn: r.own}).must(3, &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
			ResourceType: kind, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:*", Host: localhost, Operation: kmsg.ACLOperationAll, PermissionType: kmsg.ACLPermissionTypeAllow,
		}}})
	}
}
