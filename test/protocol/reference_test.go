package protocol_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

var settings = map[string]string{
	"offsets.topic.replication.factor": "1",
	"offsets.topic.num.partitions":     "3",
	"group.initial.rebalance.delay.ms": "0",
	"num.partitions":                   "2",
}

// recording is a connection that keeps the answers that are to be compared.
type recording struct {
	*conn
	address string
	answers *[]answer
}

type answer struct {
	label    string
	response kmsg.Response
}

func (r recording) note(label string, response kmsg.Response) kmsg.Response {
	label = fmt.Sprintf("%s v%d: %s", kmsg.NameForKey(response.Key()), response.GetVersion(), label)
	*r.answers = append(*r.answers, answer{label, response})
	return response
}

func (r recording) ask(label string, version int16, request kmsg.Request) kmsg.Response {
	r.t.Helper()
	return r.note(label, r.do(version, request))
}

// askAll sends one request at each of a range of versions.
func (r recording) askAll(label string, first, last int16, request kmsg.Request) {
	r.t.Helper()
	for version := first; version <= last; version++ {
		r.ask(label, version, request)
	}
}

// another returns a second connection to the same broker.
func (r recording) another() recording { return recording{dial(r.t, r.address), r.address, r.answers} }

var uuid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// sameMeaning passes over what is drawn at random, and over prose.
var sameMeaning = cmp.Options{
	cmpopts.IgnoreTypes(kmsg.Tags{}),
	cmp.FilterPath(func(path cmp.Path) bool {
		field, ok := path.Last().(cmp.StructField)
		return ok && slices.Contains([]string{"ErrorMessage", "ErrorRecords", "Documentation", "Port", "ClusterID", "SessionID"}, field.Name())
	}, cmp.Ignore()),
	cmp.Comparer(func(a, b [16]byte) bool { return (a == [16]byte{}) == (b == [16]byte{}) }),
	cmp.Comparer(func(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }),
	cmp.Comparer(func(a, b string) bool { return uuid.ReplaceAllString(a, "") == uuid.ReplaceAllString(b, "") }),
	cmpopts.SortSlices(func(a, b kmsg.MetadataResponseTopicPartition) bool { return a.Partition < b.Partition }),
	cmpopts.SortSlices(func(a, b kmsg.CreateTopicsResponseTopicConfig) bool { return a.Name < b.Name }),
	cmpopts.SortSlices(func(a, b kmsg.DescribeConfigsResponseResourceConfig) bool { return a.Name < b.Name }),
	cmpopts.SortSlices(func(a, b kmsg.JoinGroupResponseMember) bool {
		return string(a.ProtocolMetadata) < string(b.ProtocolMetadata)
	}),
}

// withoutAccidents lists where Klamm departs from the reference on purpose.
var withoutAccidents = cmp.Options{
	// Kafka 3.9 leaves this false even for a default.
	cmpopts.IgnoreFields(kmsg.DescribeConfigsResponseResourceConfig{}, "IsDefault"),
	cmpopts.AcyclicTransformer("produced", func(p kmsg.ProduceResponseTopicPartition) kmsg.ProduceResponseTopicPartition {
		p.LogAppendTime = -1 // Kafka gives a duplicate one even on a topic that keeps its producers' times.
		if p.ErrorCode != 0 {
			p.LogStartOffset = -1 // Kafka has it for some errors.
		}
		return p
	}),
	cmpopts.AcyclicTransformer("fetched", func(p kmsg.FetchResponseTopicPartition) kmsg.FetchResponseTopicPartition {
		if p.ErrorCode != 0 {
			p.AbortedTransactions = nil // Kafka has an empty list for some errors.
		}
		// Kafka pads what it converts to an old format with part of a message at offset -1.
		if padding := bytes.Index(p.RecordBatches, []byte("\xff\xff\xff\xff\xff\xff\xff\xff\x00\x00\x00\x3d")); padding > 0 {
			p.RecordBatches = p.RecordBatches[:padding]
		}
		return p
	}),
}

func TestKlammAnswersAsKafkaDoes(t *testing.T) {
	zooKeeper := zktest.Start(t)
	kafka, klamm := harness.NewCluster(zooKeeper, settings), harness.NewCluster(zooKeeper, settings)
	kafka.Start(t, harness.Java)
	klamm.Start(t, harness.Klamm)
	record := func(t *testing.T, cluster *harness.Cluster, script func(recording)) (answers []answer) {
		script(recording{dial(t, cluster.Bootstrap()), cluster.Bootstrap(), &answers})
		return answers
	}

	t.Run("versions", func(t *testing.T) {
		ranges := func(cluster *harness.Cluster) []kmsg.ApiVersionsResponseApiKey {
			return dial(t, cluster.Bootstrap()).do(0, kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse).ApiKeys
		}
		require.Subset(t, ranges(kafka), ranges(klamm))
		// With ZooKeeper, Kafka neither advertises this nor answers it.
		for _, cluster := range []*harness.Cluster{kafka, klamm} {
			c := dial(t, cluster.Bootstrap())
			c.send(0, kmsg.NewPtrDescribeTopicPartitionsRequest())
			c.requireHangUp()
		}
	})
	for _, script := range []struct {
		name string
		run  func(recording)
	}{
		{"topics", topicRequests}, {"metadata", metadataRequests}, {"configs", configRequests}, {"between brokers", brokerRequests},
		{"produce", produceRequests}, {"fetch", fetchRequests}, {"fetch sessions", fetchSessionRequests}, {"offsets", offsetRequests},
		{"groups", groupRequests}, {"static members", staticMemberRequests}, {"commits", commitRequests},
	} {
		t.Run(script.name, func(t *testing.T) {
			want, got := record(t, kafka, script.run), record(t, klamm, script.run)
			require.Len(t, got, len(want))
			for i := range want {
				if diff := cmp.Diff(want[i].response, got[i].response, sameMeaning, withoutAccidents); diff != "" {
					t.Errorf("%s (-Kafka +Klamm)\n%s", want[i].label, diff)
				}
			}
		})
	}
}
