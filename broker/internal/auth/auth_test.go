package auth

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/config"
	"klamm/internal/acl"
	"klamm/kafka"
	"klamm/zkstore"
)

const (
	literal, prefixed = kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed
	allow, deny       = kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny
	read, write, all  = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationAll
	topic             = kmsg.ACLResourceTypeTopic
)

var (
	alice = Subject{"User:alice", netip.MustParseAddr("10.0.0.1")}
	root  = Subject{"User:root", alice.Host}
)

// broker is an authorizer with a session of its own.
type broker struct {
	*Authorizer
	t     testing.TB
	store *zkstore.Store
}

func join(t testing.TB, tree *zkstore.Embedded, open bool) broker {
	store, err := tree.Connect(t.Context())
	require.NoError(t, err)
	a := New(config.Authorization{Enabled: true, SuperUsers: []string{root.Principal}, AllowWithoutACLs: open}, zap.NewNop())
	require.False(t, a.Allows(alice, read, Cluster), "before the load")
	require.False(t, a.AllowsSome(alice, write, topic), "before the load")
	require.NoError(t, a.Load(store))
	return broker{a, t, store}
}

func (b broker) add(bindings ...acl.Binding) {
	outcomes, err := b.Create(b.store, bindings)
	require.NoError(b.t, err)
	require.Equal(b.t, make([]error, len(bindings)), outcomes)
}

func (b broker) reads(who Subject, name string) bool {
	return b.Allows(who, read, Resource{topic, name})
}

func rule(kind kmsg.ACLResourcePatternType, name string, permission kmsg.ACLPermissionType, operation kmsg.ACLOperation) acl.Binding {
	return acl.Binding{
		Pattern: acl.Pattern{Type: topic, Kind: kind, Name: name},
		Entry:   acl.Entry{Principal: alice.Principal, Host: acl.Wildcard, Operation: operation, Permission: permission},
	}
}

func everything() acl.Filter {
	return acl.Filter{
		Type: kmsg.ACLResourceTypeAny, Kind: kmsg.ACLResourcePatternTypeAny, Operation: kmsg.ACLOperationAny, Permission: kmsg.ACLPermissionTypeAny,
	}
}

// model decides by looking at every ACL.
func model(bindings []acl.Binding, open bool, who Subject, operation kmsg.ACLOperation, name string) bool {
	implied := map[kmsg.ACLOperation][]kmsg.ACLOperation{
		kmsg.ACLOperationDescribe:        {read, write, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter},
		kmsg.ACLOperationDescribeConfigs: {kmsg.ACLOperationAlterConfigs},
	}
	found, allowed := false, false
	for _, b := range bindings {
		if !b.Covers(name) {
			continue
		}
		found = true
		if b.Principal != who.Principal && b.Principal != acl.Everyone || b.Host != who.Host.String() && b.Host != acl.Wildcard {
			continue
		}
		named := b.Operation == operation || b.Operation == all
		if named && b.Permission == deny {
			return false
		}
		allowed = allowed || b.Permission == allow && (named || slices.Contains(implied[operation], b.Operation))
	}
	return allowed || open && !found
}

func TestTheIndexDecidesAsAScanWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(items ...string) string { return items[random.IntN(len(items))] }
	name := func() string { return pick("a", "b") + pick("", "a", "b") + pick("", "a", "b") + pick("", "", "a") }
	operation := func() kmsg.ACLOperation { return acl.Operations[topic][random.IntN(len(acl.Operations[topic]))] }
	verdicts := map[bool]int{}
	for round := range 300 {
		var bindings []acl.Binding
		for range random.IntN(20) {
			b := rule(literal+kmsg.ACLResourcePatternType(random.IntN(2)), pick(name(), name(), name(), "*"), allow, operation())
			b.Principal, b.Host = pick("User:alice", "User:bob", acl.Everyone, "Group:alice"), pick("*", "*", "10.0.0.1", "10.0.0.2", "name")
			if random.IntN(4) == 0 {
				b.Permission = deny
			}
			if random.IntN(4) == 0 {
				b.Operation = all
			}
			bindings = append(bindings, b)
		}
		b := join(t, zkstore.NewMemory(time.Now), round%2 == 0)
		b.add(bindings...)
		for range 100 {
			asked, resource := operation(), Resource{topic, name()}
			got := b.Allows(alice, asked, resource)
			require.Equal(t, model(bindings, round%2 == 0, alice, asked, resource.Name), got, "%s on %s under %v", asked, resource.Name, bindings)
			require.True(t, b.Allows(root, asked, resource))
			verdicts[got]++
		}
	}
	require.Greater(t, min(verdicts[true], verdicts[false]), 5000)
}

func TestWritingToSomeTopic(t *testing.T) {
	for _, c := range []struct {
		want  bool
		rules []acl.Binding
	}{
		{false, []acl.Binding{rule(literal, "a", allow, read)}},
		{true, []acl.Binding{rule(literal, "a", allow, all)}},
		{false, []acl.Binding{rule(literal, "a", allow, write), rule(literal, "a", deny, write)}},
		{false, []acl.Binding{rule(prefixed, "ab", allow, write), rule(prefixed, "a", deny, all)}},
		{true, []acl.Binding{rule(prefixed, "a", allow, write), rule(prefixed, "ab", deny, all), rule(literal, "a", deny, all)}},
		{true, []acl.Binding{rule(literal, "*", allow, write), rule(prefixed, "a", deny, all)}},
		{false, []acl.Binding{rule(literal, "a", allow, write), rule(literal, "*", deny, write)}},
	} {
		b := join(t, zkstore.NewMemory(time.Now), false)
		b.add(c.rules...)
		require.Equal(t, c.want, b.AllowsSome(alice, write, topic), c.rules)
	}
}

func TestAnIPv6HostIsSpelledAsJavaDoes(t *testing.T) {
	for host, want := range map[string]bool{"0:0:0:0:0:0:0:1": true, "::1": false, "0:0:0:0:0:0:0:01": false} {
		b, binding := join(t, zkstore.NewMemory(time.Now), false), rule(literal, "t", allow, read)
		binding.Host = host
		b.add(binding)
		require.Equal(t, want, b.reads(Subject{alice.Principal, netip.IPv6Loopback()}, "t"), host)
	}
}

func TestADamagedZnodeShutsWhatItCovers(t *testing.T) {
	const path = "/kafka-acl-extended/prefixed/Topic/pay"
	entry := `{"version":1,"acls":[{"principal":%q,"permissionType":%q,"operation":%q,"host":"*"}]}`
	for _, damage := range []string{
		`{"version":1,"acls":[`, `{"version":2,"acls":[]}`, `{"version":1}`,
		fmt.Sprintf(entry, "User:alice", "Dney", "Read"), fmt.Sprintf(entry, "User:alice", "Deny", "Any"), fmt.Sprintf(entry, "alice", "Deny", "Read"),
	} {
		tree := zkstore.NewMemory(time.Now)
		writer := join(t, tree, true)
		writer.add(rule(literal, "*", allow, all), rule(prefixed, "pay", deny, read))
		_, err := writer.store.Raw().Set(path, []byte(damage), zkstore.AnyVersion)
		require.NoError(t, err)

		b := join(t, tree, true)
		require.False(t, b.Allows(alice, write, Resource{topic, "payroll"}), damage)
		require.True(t, b.reads(root, "payroll") && b.reads(alice, "orders"))

		// Nothing may overwrite it but a removal of all that it could have held.
		outcomes, err := b.Create(b.store, []acl.Binding{rule(prefixed, "pay", allow, read)})
		require.NoError(t, err)
		require.ErrorContains(t, outcomes[0], path)
		filter := everything()
		filter.Name, filter.Principal = new("pay"), &alice.Principal
		deletions, err := b.Delete(b.store, []acl.Filter{filter})
		require.NoError(t, err)
		require.ErrorContains(t, deletions[0].Err, path)
		filter.Principal = nil
		deletions, err = b.Delete(b.store, []acl.Filter{filter})
		require.NoError(t, err)
		require.NoError(t, deletions[0].Err)
		require.True(t, b.reads(alice, "payroll"))
	}
}

func TestNoChangeIsMissed(t *testing.T) {
	tree := zkstore.NewMemory(time.Now)
	writer, b := join(t, tree, false), join(t, tree, false)
	writer.add(rule(literal, "a", allow, read), rule(prefixed, "b", allow, read), rule(literal, "c", allow, read))
	require.NoError(t, b.Follow(b.store))
	require.True(t, b.reads(alice, "a") && b.reads(alice, "bb"))

	require.NoError(t, writer.store.Raw().Delete("/kafka-acl/Topic/a", zkstore.AnyVersion))
	_, err := writer.store.Raw().Create("/kafka-acl-changes/acl_changes_", []byte("garbage"), zkstore.Sequential)
	require.NoError(t, err)
	require.NoError(t, b.Follow(b.store))
	require.False(t, b.reads(alice, "a"), "a notice that cannot be read stands for any change")

	tree.Expire(b.store)
	writer.add(rule(prefixed, "b", deny, read))
	require.NoError(t, writer.store.PurgeACLChanges(time.Now().Add(time.Hour)))
	require.ErrorIs(t, b.Follow(b.store), zkstore.ErrSessionExpired)
	require.True(t, b.reads(alice, "bb"), "the last ACLs stay in force")
	require.NoError(t, b.Load(writer.store))
	require.False(t, b.reads(alice, "bb"))
	require.True(t, b.reads(alice, "c"))
}

func TestCreateRefusesEachBadACLByItself(t *testing.T) {
	b := join(t, zkstore.NewMemory(time.Now), false)
	good := rule(literal, "t", allow, read)
	bindings := []acl.Binding{
		rule(literal, "", allow, read), rule(literal, "a/b", allow, read), rule(literal, "..", allow, read), rule(literal, "a\x00", allow, read),
		rule(kmsg.ACLResourcePatternTypeMatch, "t", allow, read), rule(literal, "t", kmsg.ACLPermissionTypeAny, read), rule(literal, "t", allow, 99),
		{Pattern: acl.Pattern{Type: kmsg.ACLResourceTypeCluster, Kind: literal, Name: "other"}, Entry: good.Entry},
		good, good,
	}
	b.add(rule(literal, "kept", allow, read))
	outcomes, err := b.Create(b.store, bindings)
	require.NoError(t, err)
	for i, outcome := range outcomes[:len(outcomes)-2] {
		require.ErrorIs(t, outcome, kafka.InvalidRequest, bindings[i])
	}
	require.Equal(t, []acl.Binding{rule(literal, "kept", allow, read), good}, b.List(everything()))
}

func TestAMemoAnswersOnlyForTheSameRequestAndACLs(t *testing.T) {
	b, memo := join(t, zkstore.NewMemory(time.Now), false), Memo{}
	b.add(rule(literal, "t", allow, read))
	require.True(t, memo.Allows(b.Authorizer, alice, read, Resource{topic, "t"}))
	require.False(t, memo.Allows(b.Authorizer, alice, write, Resource{topic, "t"}))
	require.False(t, memo.Allows(b.Authorizer, alice, read, Resource{topic, "u"}))
	require.False(t, memo.Allows(b.Authorizer, alice, read, Resource{kmsg.ACLResourceTypeGroup, "t"}))
	require.False(t, memo.Allows(b.Authorizer, Subject{"User:bob", alice.Host}, read, Resource{topic, "t"}))
	b.add(rule(literal, "t", deny, read))
	require.False(t, memo.Allows(b.Authorizer, alice, read, Resource{topic, "t"}))
}

func crowded(t testing.TB) broker {
	b := join(t, zkstore.NewMemory(time.Now), false)
	var bindings []acl.Binding
	for i := range 5000 {
		bindings = append(bindings, rule(literal, fmt.Sprint("team-", i, "-orders"), allow, write), rule(prefixed, fmt.Sprint("team-", i), allow, read))
	}
	b.add(bindings...)
	return b
}

func TestADecisionAllocatesNothing(t *testing.T) {
	b := crowded(t)
	require.Zero(t, testing.AllocsPerRun(100, func() { b.reads(alice, "team-2500-orders") }))
}

func BenchmarkAllowsAmong10000(b *testing.B) {
	for a := crowded(b); b.Loop(); {
		a.reads(alice, "team-2500-orders")
	}
}
