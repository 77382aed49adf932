package access_test

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/acl"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

// holder is a user with some rights, and whether those get a row's request through.
type holder struct {
	user, label     string
	allowed, denied []string // TYPE:OPERATION
	passes          bool
}

// holders gives a row's users: one with no rights, one with exactly enough, one
// for each right that lacks only it, and one who may do all but is denied it.
func (r row) holders(index int) (holders []holder) {
	add := func(label string, passes bool, allowed, denied []string) {
		holders = append(holders, holder{fmt.Sprintf("u%dx%d", index, len(holders)), label, slices.Concat(allowed, strings.Fields(r.given)), denied, passes})
	}
	var all []string
	for _, resourceType := range acl.ResourceTypes {
		all = append(all, resourceType.String()+":All")
	}
	add("no rights", r.needs == "", nil, nil)
	add("all rights", true, all, nil)
	if choices := strings.Split(r.needs, " or "); len(choices) > 1 {
		for _, right := range choices {
			add("only "+right, true, []string{right}, nil)
			add("denied "+right, true, all, []string{right})
		}
		add("denied each", false, all, choices)
		return holders
	}
	rights := strings.Fields(r.needs)
	add("the exact rights", true, rights, nil)
	for i, right := range rights {
		add("denied "+right, false, all, []string{right})
		if len(rights) > 1 {
			add("lacking "+right, false, slices.Delete(slices.Clone(rights), i, i+1), nil)
		}
	}
	return holders
}

func (h holder) acls(t *testing.T) (creations []kmsg.CreateACLsRequestCreation) {
	for i, right := range slices.Concat(h.allowed, h.denied) {
		creation := kmsg.CreateACLsRequestCreation{
			ResourceName: acl.Wildcard, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:" + h.user, Host: "127.0.0.1", PermissionType: kmsg.ACLPermissionTypeAllow,
		}
		resourceType, operation, _ := strings.Cut(right, ":")
		require.NoError(t, cmp.Or(creation.ResourceType.UnmarshalText([]byte(resourceType)), creation.Operation.UnmarshalText([]byte(operation))))
		if creation.ResourceType == kmsg.ACLResourceTypeCluster {
			creation.ResourceName = acl.ClusterName
		}
		if i >= len(h.allowed) {
			creation.PermissionType = kmsg.ACLPermissionTypeDeny
		}
		creations = append(creations, creation)
	}
	return creations
}

// verdict is what a response says about access.
type verdict struct {
	Errors     string
	Operations []int64
	Listed     bool
}

func (r row) verdictOf(response kmsg.Response) verdict {
	return verdict{
		Errors: errorsIn(response), Operations: numbersIn(reflect.ValueOf(response), "AuthorizedOperations"),
		Listed: r.lists != "" && bytes.Contains(response.AppendTo(nil), []byte(r.lists)),
	}
}

func (r row) letThrough(v verdict) bool {
	return !strings.Contains(v.Errors, "AUTHORIZATION_FAILED") && (r.lists == "" || v.Listed)
}

// furnished is a broker that has the table's resources and ACLs.
type furnished struct {
	secured
	topicID  [16]byte
	versions []kmsg.ApiVersionsResponseApiKey
}

func furnish(t *testing.T, s secured, acls []kmsg.CreateACLsRequestCreation) furnished {
	s.AwaitBrokers(t)
	root := dial(t, s.Bootstrap(), "root")
	created := root.must(7, createTopic(theTopic, 1)).(*kmsg.CreateTopicsResponse)
	root.must(9, produce(theTopic, 1))
	root.must(3, &kmsg.FindCoordinatorRequest{CoordinatorKey: theGroup})
	root.must(3, &kmsg.FindCoordinatorRequest{CoordinatorKey: theTransaction, CoordinatorType: 1})
	root.must(8, &kmsg.OffsetCommitRequest{Group: theGroup, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: theTopic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{}}},
	}})
	root.must(2, &kmsg.InitProducerIDRequest{TransactionalID: new(theTransaction), TransactionTimeoutMillis: 60_000})
	s.logIn(t, 0, theOwner).must(2, &kmsg.CreateDelegationTokenRequest{MaxLifetimeMillis: -1})
	root.must(3, &kmsg.CreateACLsRequest{Creations: acls})
	return furnished{s, created.Topics[0].TopicID, root.must(0, kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse).ApiKeys}
}

func (f furnished) ask(c *conn, r row, version int16, topic string) verdict {
	request, err := r.request(topic, f.topicID)
	require.NoError(c.t, err)
	return r.verdictOf(c.do(version, request))
}

func TestEveryAPIIsCheckedAsKafkaChecksIt(t *testing.T) {
	t.Parallel()
	users := []string{theOwner}
	var acls []kmsg.CreateACLsRequestCreation
	for i, r := range table {
		for _, h := range r.holders(i) {
			users, acls = append(users, h.user), append(acls, h.acls(t)...)
		}
	}
	zooKeeper := zktest.Start(t)
	settings := map[string]string{"default.replication.factor": "9"} // So that asking for a topic never creates it.
	java := launch(t, harness.NewCluster(zooKeeper, settings), users, harness.Java)
	klamm := furnish(t, launch(t, harness.NewCluster(zooKeeper, settings), users, harness.Klamm), acls)
	kafka := furnish(t, java, acls)

	for _, served := range klamm.versions {
		key := kmsg.Key(served.ApiKey)
		t.Run(key.Name(), func(t *testing.T) {
			require.True(t, slices.ContainsFunc(table, func(r row) bool { return r.key == key }), "the table needs a row for this API")
			for i, r := range table {
				if r.key != key {
					continue
				}
				for _, h := range r.holders(i) {
					r.check(t, h, max(r.from, served.MinVersion), cmp.Or(r.before, served.MaxVersion+1)-1, kafka, klamm)
				}
			}
		})
	}
}

func (r row) check(t *testing.T, h holder, first, last int16, kafka, klamm furnished) {
	toKafka, toKlamm := kafka.logIn(t, 0, h.user), klamm.logIn(t, 0, h.user)
	for version := first; version <= last; version++ {
		label := fmt.Sprintf("v%d, needing %s, with %s", version, r.needs, h.label)
		want, got := kafka.ask(toKafka, r, version, theTopic), klamm.ask(toKlamm, r, version, theTopic)
		if !assert.Equal(t, want, got, label) || !assert.Equal(t, h.passes, r.letThrough(got), "%s: %+v", label, got) {
			return
		}
		if len(h.allowed) == 0 && strings.Contains(r.needs, "Topic") {
			assert.Equal(t, got, klamm.ask(toKlamm, r, version, "absent"), "%s: the answer tells whether the topic exists", label)
		}
	}
}
