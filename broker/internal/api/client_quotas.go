package api

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/quota"
	"klamm/internal/wire"
	"klamm/kafka"
	"klamm/zkstore"
)

// DescribeClientQuotas lists the quotas of the entities that a filter picks (KIP-546).
var describeClientQuotasAPI = api{
	key: kmsg.DescribeClientQuotas, max: 1,
	shape: wire.MustShape("[ str i8 str ] bool"),
	serve: answering(describeClientQuotas),
}

// AlterClientQuotas sets and removes quotas. Any broker takes it.
var alterClientQuotasAPI = api{
	key: kmsg.AlterClientQuotas, max: 1,
	shape: wire.MustShape("[ [ str str ] [ str i64 bool ] ] bool"),
	serve: answering(alterClientQuotas),
}

// The types of entity, as requests name them.
const (
	userType   = "user"
	clientType = "client-id"
	ipType     = "ip"
)

// quotaEntity holds a znode's name for each type that an entity or a filter has.
type quotaEntity map[string]string

func quotaEntityOf(stored zkstore.Entity) quotaEntity {
	user, client, isBoth := stored.UserAndClient()
	switch {
	case stored.Type == zkstore.EntityIPs:
		return quotaEntity{ipType: stored.Name}
	case stored.Type == zkstore.EntityClients:
		return quotaEntity{clientType: stored.Name}
	case isBoth:
		return quotaEntity{userType: user, clientType: client}
	}
	return quotaEntity{userType: user}
}

// add takes one more part. A nil name is the default.
func (e quotaEntity) add(entityType string, name *string) error {
	_, twice := e[entityType]
	if e[entityType] = zkstore.DefaultName; name != nil {
		e[entityType] = zkstore.EscapeName(*name)
	}
	_, hasIP := e[ipType]
	switch {
	case entityType != userType && entityType != clientType && entityType != ipType:
		return kafka.Errorf(kafka.InvalidRequest, "quotas are for the types user, client-id and ip, not %.200q", entityType)
	case twice:
		return kafka.Errorf(kafka.InvalidRequest, "the type %s is given twice", entityType)
	case hasIP && len(e) > 1:
		return kafka.Errorf(kafka.InvalidRequest, "an ip does not go with a user or a client id")
	}
	return nil
}

func (e quotaEntity) stored() zkstore.Entity {
	switch user, client := e[userType], e[clientType]; {
	case user != "" && client != "":
		return zkstore.UserClientEntity(user, client)
	case user != "":
		return zkstore.Entity{Type: zkstore.EntityUsers, Name: user}
	case client != "":
		return zkstore.Entity{Type: zkstore.EntityClients, Name: client}
	}
	return zkstore.Entity{Type: zkstore.EntityIPs, Name: e[ipType]}
}

// anyName is a filter's part that picks every name. No escaped name equals it.
const anyName = "<any>"

func quotaFilterOf(components []kmsg.DescribeClientQuotasRequestComponent) (quotaEntity, error) {
	filter := quotaEntity{}
	for _, part := range components {
		name := part.Match
		if part.MatchType != kmsg.QuotasMatchTypeExact {
			name = nil
		}
		err := filter.add(part.EntityType, name)
		switch {
		case !slices.Contains([]string{"", userType, clientType, ipType}, part.EntityType):
			return nil, kafka.Errorf(kafka.UnsupportedVersion, "%v", err) // Kafka leaves room for types to come.
		case err != nil:
			return nil, err
		case part.MatchType == kmsg.QuotasMatchTypeAny:
			filter[part.EntityType] = anyName
		case name == nil && part.MatchType != kmsg.QuotasMatchTypeDefault:
			return nil, kafka.Errorf(kafka.InvalidRequest, "the filter for %s has neither a name nor a known kind of match", part.EntityType)
		}
	}
	return filter, nil
}

// pickedBy reports whether e has every part of a filter and, if strict, no other.
func (e quotaEntity) pickedBy(filter quotaEntity, strict bool) bool {
	for entityType, wanted := range filter {
		if name, has := e[entityType]; !has || wanted != anyName && wanted != name {
			return false
		}
	}
	return !strict || len(e) == len(filter)
}

func describeClientQuotas(c call, request *kmsg.DescribeClientQuotasRequest, response *kmsg.DescribeClientQuotasResponse) {
	ctx, cancel := c.forZooKeeper()
	defer cancel()
	var all map[zkstore.Entity]quota.Rates
	filter, err := quotaFilterOf(request.Components)
	if err = cmp.Or(c.needOnCluster(kmsg.ACLOperationDescribeConfigs), err); err == nil {
		all, err = c.Admin.AllQuotas(ctx)
	}
	if response.ErrorCode, response.ErrorMessage = code(err), message(err); err != nil {
		return
	}
	response.Entries = []kmsg.DescribeClientQuotasResponseEntry{}
	byPath := func(a, b zkstore.Entity) int { return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name)) }
	for _, stored := range slices.SortedFunc(maps.Keys(all), byPath) {
		if entity := quotaEntityOf(stored); entity.pickedBy(filter, request.Strict) {
			response.Entries = append(response.Entries, describeQuotas(entity, all[stored]))
		}
	}
}

func describeQuotas(entity quotaEntity, rates quota.Rates) (entry kmsg.DescribeClientQuotasResponseEntry) {
	for _, entityType := range slices.Sorted(maps.Keys(entity)) {
		part := kmsg.DescribeClientQuotasResponseEntryEntity{Type: entityType}
		if escaped := entity[entityType]; escaped != zkstore.DefaultName {
			name, _ := zkstore.UnescapeName(escaped)
			part.Name = new(cmp.Or(name, escaped)) // A znode that was made by hand shows as it is.
		}
		entry.Entity = append(entry.Entity, part)
	}
	for _, kind := range slices.Sorted(maps.Keys(rates)) {
		entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: kind.String(), Value: rates[kind]})
	}
	return entry
}

func alterClientQuotas(c call, request *kmsg.AlterClientQuotasRequest, response *kmsg.AlterClientQuotasResponse) {
	ctx, cancel := c.forZooKeeper()
	defer cancel()
	denied := c.needOnCluster(kmsg.ACLOperationAlterConfigs)
	for _, entry := range request.Entries {
		err := denied
		if err == nil {
			err = alterQuotas(ctx, c, entry, request.ValidateOnly)
		}
		answer := kmsg.AlterClientQuotasResponseEntry{ErrorCode: code(err), ErrorMessage: message(err)}
		for _, part := range entry.Entity {
			answer.Entity = append(answer.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: part.Type, Name: part.Name})
		}
		response.Entries = append(response.Entries, answer)
	}
}

func alterQuotas(ctx context.Context, c call, entry kmsg.AlterClientQuotasRequestEntry, validateOnly bool) error {
	if len(entry.Entity) == 0 {
		return kafka.Errorf(kafka.InvalidRequest, "the quota is for no entity")
	}
	entity := quotaEntity{}
	for _, part := range entry.Entity {
		if err := entity.add(part.Type, part.Name); err != nil {
			return err
		} else if err := checkEntityName(ctx, part.Type, part.Name); err != nil {
			return err
		}
	}
	var changes []quota.Change
	for _, op := range entry.Ops {
		changes = append(changes, quota.Change{Key: op.Key, Rate: op.Value, Remove: op.Remove})
	}
	return c.Admin.AlterQuotas(ctx, entity.stored(), changes, validateOnly)
}

func checkEntityName(ctx context.Context, entityType string, name *string) error {
	switch {
	case name == nil:
	case *name == "" || *name == "." || *name == "..":
		return kafka.Errorf(kafka.InvalidRequest, "a %s with a quota cannot be named %q", entityType, *name)
	case entityType == ipType:
		if _, err := net.DefaultResolver.LookupNetIP(ctx, "ip", *name); err != nil {
			return kafka.Errorf(kafka.InvalidRequest, "%.200q is neither an address nor a host that has one", *name)
		}
	}
	return nil
}
