package metrics

import (
	"klamm/broker/internal/quota"
	"klamm/internal/acl"
)

var (
	aclCount        = gauge("klamm_acls", "ACLs in force.")
	damagedACLs     = gauge("klamm_acl_damaged_znodes", "ACL znodes that cannot be parsed, and so deny everything that they cover.")
	denials         = counter("klamm_denials_total", "Operations that the ACLs refused.", "resource_type")
	throttled       = counter("klamm_throttled_requests_total", "Requests that left their client over a quota.", "quota")
	throttleSeconds = counter("klamm_throttle_seconds_total", "Time for which those clients were told to hold back.", "quota")
)

func (from Sources) access(s scrape) {
	gate := from.API.Gate
	for kind := range quota.Connections {
		put(s, throttled, gate.Throttled[kind].Requests.Load(), kind.String())
		put(s, throttleSeconds, float64(gate.Throttled[kind].Micros.Load())/1e6, kind.String())
	}
	inForce, damaged := from.Authorizer.Count()
	put(s, aclCount, inForce)
	put(s, damagedACLs, damaged)
	for _, resourceType := range acl.ResourceTypes {
		put(s, denials, gate.Denials[resourceType].Load(), acl.PascalCase(resourceType))
	}
}
