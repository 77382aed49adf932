package access_test

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/zkstore"
)

// mixed is a Java broker and a Klamm broker in one cluster. Each leads a topic
// that is named for its kind.
type mixed struct {
	secured
	tree zkstore.Raw
	// byJava is what sameZnodes last saw of the Java broker's writing.
	byJava *map[string]any
}

func (m mixed) klamm() *harness.Broker { return m.Brokers[1] }

func (m mixed) dialBoth(t *testing.T) (java, klamm *conn) {
	return dial(t, m.Brokers[0].Addr, "root"), dial(t, m.klamm().Addr, "root")
}

func TestJavaAndKlammShareACLsAndQuotas(t *testing.T) {
	t.Parallel()
	m := mixed{byJava: new(map[string]any)}
	m.secured = launch(t, harness.NewCluster(zktest.Start(t), map[string]string{"klamm.http.metrics.login.enable": "false"}), []string{"alice"}, harness.Java)
	m.AwaitBrokers(t) // So that it is the first controller.
	m.logins = append(m.logins, launch(t, m.Cluster, []string{"alice"}, harness.Klamm).logins...)
	m.AwaitBrokers(t)
	for _, b := range m.Brokers {
		m.CreateTopic(t, string(b.Kind), nil, []int32{int32(b.ID)})
	}
	ensemble, err := zkstore.NewEnsemble(m.Connect, zkstore.EnsembleOptions{SessionTimeout: time.Minute, ConnectionTimeout: time.Minute})
	require.NoError(t, err)
	store, err := ensemble.Connect(t.Context())
	require.NoError(t, err)
	defer store.Close()
	m.tree = store.Raw()

	t.Run("ACL changes", m.aclChanges)
	t.Run("ACL filters", m.aclFilters)
	t.Run("quota requests", m.quotaRequests)
	t.Run("throttling", m.throttling)
	t.Run("mutations on Java", m.mutations)
	t.Run("a lost session", m.lostSession)
	t.Run("connection limits", m.connectionLimits)
	m.Brokers[0].Shutdown(t)
	t.Run("mutations on Klamm", m.mutations)
}

// znodes returns what is stored below some folders, parsed.
func (m mixed) znodes(t *testing.T, folders ...string) map[string]any {
	found := map[string]any{}
	for ; len(folders) > 0; folders = folders[1:] {
		names, err := m.tree.Children(folders[0])
		require.NoError(t, err)
		for _, name := range names {
			child := path.Join(folders[0], name)
			node, err := m.tree.Get(child)
			require.NoError(t, err)
			var content any = node.Data
			if len(node.Data) > 0 && json.Unmarshal(node.Data, &content) != nil {
				content = string(node.Data)
			}
			found[child], folders = content, append(folders, child)
		}
	}
	return found
}

// sameZnodes is called after Java has made some changes, and after Klamm has made the same.
func (m mixed) sameZnodes(t *testing.T, byJava bool, folders ...string) {
	if byJava {
		*m.byJava = m.znodes(t, folders...)
	}
	assert.Equal(t, *m.byJava, m.znodes(t, folders...))
}

const literal, prefixed = kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed

func forAlice(of kmsg.ACLResourceType, kind kmsg.ACLResourcePatternType, name string, operation kmsg.ACLOperation) kmsg.CreateACLsRequestCreation {
	return kmsg.CreateACLsRequestCreation{
		ResourceType: of, ResourcePatternType: kind, ResourceName: name,
		Principal: "User:alice", Host: "*", Operation: operation, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
}

func create(acls ...kmsg.CreateACLsRequestCreation) *kmsg.CreateACLsRequest {
	return &kmsg.CreateACLsRequest{Creations: acls}
}

func anyACLs() kmsg.DeleteACLsRequestFilter {
	return kmsg.DeleteACLsRequestFilter{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

func remove(filters ...kmsg.DeleteACLsRequestFilter) *kmsg.DeleteACLsRequest {
	return &kmsg.DeleteACLsRequest{Filters: filters}
}

var someACLs = []kmsg.CreateACLsRequestCreation{
	forAlice(kmsg.ACLResourceTypeTopic, literal, "Java", kmsg.ACLOperationWrite),
	forAlice(kmsg.ACLResourceTypeTopic, prefixed, "Kl", kmsg.ACLOperationWrite),
	forAlice(kmsg.ACLResourceTypeTopic, literal, "*", kmsg.ACLOperationDescribeConfigs),
	forAlice(kmsg.ACLResourceTypeGroup, literal, "Java", kmsg.ACLOperationAll),
	forAlice(kmsg.ACLResourceTypeTransactionalId, literal, "a:b <ü>", kmsg.ACLOperationWrite),
	forAlice(kmsg.ACLResourceTypeTransactionalId, prefixed, `a:"b" <ü>`, kmsg.ACLOperationWrite),
	forAlice(kmsg.ACLResourceTypeCluster, literal, "kafka-cluster", kmsg.ACLOperationIdempotentWrite),
	forAlice(kmsg.ACLResourceTypeDelegationToken, literal, "id", kmsg.ACLOperationDescribe),
	forAlice(kmsg.ACLResourceTypeUser, literal, "User:bob", kmsg.ACLOperationCreateTokens),
}

// acls lists what a filter picks.
func (c *conn) acls(version int16, f kmsg.DeleteACLsRequestFilter) (lines []string) {
	response := c.must(version, &kmsg.DescribeACLsRequest{
		ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
	})
	for _, r := range response.(*kmsg.DescribeACLsResponse).Resources {
		for _, entry := range r.ACLs {
			lines = append(lines, fmt.Sprint(r.ResourceType, r.ResourcePatternType, r.ResourceName, entry))
		}
	}
	return slices.Sorted(slices.Values(lines))
}

func (c *conn) awaitACLs(count int) {
	harness.Eventually(c.t, fmt.Sprint(count, " ACLs"), func() error {
		if got := c.acls(3, anyACLs()); len(got) != count {
			return fmt.Errorf("it has %q", got)
		}
		return nil
	})
}

func (m mixed) aclChanges(t *testing.T) {
	java, klamm := m.dialBoth(t)
	aliceGets := func(want string) {
		for _, b := range m.Brokers {
			m.logIn(t, int(b.ID), "alice").await(9, produce(string(b.Kind), 1), want)
		}
	}
	for _, writer := range []*conn{java, klamm} {
		writer.must(3, create(someACLs...))
		aliceGets("")
		java.awaitACLs(len(someACLs))
		klamm.awaitACLs(len(someACLs))
		m.sameZnodes(t, writer == java, "/kafka-acl", "/kafka-acl-extended")
		removed := writer.must(3, remove(anyACLs(), anyACLs())).(*kmsg.DeleteACLsResponse)
		require.Len(t, removed.Results[0].MatchingACLs, len(someACLs))
		require.Empty(t, removed.Results[1].MatchingACLs)
		aliceGets("TOPIC_AUTHORIZATION_FAILED")
		java.awaitACLs(0)
		klamm.awaitACLs(0)
	}
	require.Regexp(t, `Denied.*User:alice.*127\.0\.0\.1.*Write.*Topic.*Klamm.*Produce`, m.klamm().Output())
	_, scraped := m.klamm().Get(t, "/metrics")
	require.Regexp(t, `klamm_denials_total{resource_type="Topic"} [1-9]`, scraped)
}

func (m mixed) aclFilters(t *testing.T) {
	java, klamm := m.dialBoth(t)
	klamm.must(3, create(someACLs...))
	java.awaitACLs(len(someACLs))
	filter := anyACLs()
	for _, filter.ResourceType = range []kmsg.ACLResourceType{kmsg.ACLResourceTypeAny, kmsg.ACLResourceTypeTopic} {
		for _, filter.ResourcePatternType = range []kmsg.ACLResourcePatternType{kmsg.ACLResourcePatternTypeAny, kmsg.ACLResourcePatternTypeMatch, literal, prefixed} {
			for _, filter.ResourceName = range []*string{nil, new("Java"), new("Kl"), new("Klamm"), new("*")} {
				for _, filter.Operation = range []kmsg.ACLOperation{kmsg.ACLOperationAny, kmsg.ACLOperationAll, kmsg.ACLOperationWrite} {
					assert.Equal(t, java.acls(0, filter), klamm.acls(0, filter), "v0 %+v", filter)
					assert.Equal(t, java.acls(3, filter), klamm.acls(3, filter), "%+v", filter)
				}
			}
		}
	}
	java.must(3, remove(anyACLs()))
	klamm.awaitACLs(0)
}

// lostSession has a right taken away, with no notice left, while Klamm has no session.
func (m mixed) lostSession(t *testing.T) {
	java, klamm := m.dialBoth(t)
	klamm.must(3, create(forAlice(kmsg.ACLResourceTypeTopic, literal, "Java", kmsg.ACLOperationDescribe)))
	alice, describe := m.logIn(t, 1, "alice"), &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("Java")}}}
	alice.must(9, describe)
	m.klamm().Pause(t)
	m.AwaitGone(t, m.klamm())
	java.must(3, remove(anyACLs()))
	for notice := range m.znodes(t, "/kafka-acl-changes") {
		require.NoError(t, m.tree.Delete(notice, zkstore.AnyVersion))
	}
	m.klamm().Resume(t)
	m.AwaitBrokers(t)
	alice.await(9, describe, "TOPIC_AUTHORIZATION_FAILED")
}
