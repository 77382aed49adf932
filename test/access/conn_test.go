// Package access_test holds Klamm's ACLs and quotas to those of the reference
// Kafka, side by side and in one cluster.
package access_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wire"
	"klamm/kafka"
	"klamm/test/harness"
	"klamm/test/internal/proc"
)

// secured is a cluster with ACLs. Brokers and the harness use its PLAINTEXT
// listener as a super user; other users log in on a second one.
type secured struct {
	*harness.Cluster
	logins []string // That listener's address on each broker.
}

const password = "pw"

// launch starts the brokers, and does not wait for them.
func launch(t *testing.T, cluster *harness.Cluster, users []string, kinds ...harness.Kind) secured {
	jaas := "org.apache.kafka.common.security.plain.PlainLoginModule required"
	for _, user := range users {
		jaas += fmt.Sprintf(" user_%s=%q", user, password)
	}
	maps.Copy(cluster.Settings, map[string]string{
		"authorizer.class.name": "kafka.security.authorizer.AclAuthorizer", "super.users": "User:nobody; User:ANONYMOUS",
		"sasl.enabled.mechanisms": "PLAIN", "listener.name.sasl_plaintext.plain.sasl.jaas.config": jaas + ";",
		"offsets.topic.replication.factor": "1", "offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1",
		"transaction.state.log.replication.factor": "1", "transaction.state.log.min.isr": "1", "delegation.token.secret.key": "secret",
	})
	s := secured{Cluster: cluster}
	for _, kind := range kinds {
		b, address := cluster.Add(t), proc.FreeAddress(t)
		b.Settings["listeners"] += ",SASL_PLAINTEXT://" + address
		b.Launch(t, kind)
		s.logins = append(s.logins, address)
	}
	return s
}

// conn sends requests at exactly the versions that it is given.
type conn struct {
	net.Conn
	t              *testing.T
	clientID       string
	sent, answered int32
}

func dial(t *testing.T, address, clientID string) *conn {
	socket, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return &conn{Conn: socket, t: t, clientID: clientID}
}

func (s secured) logIn(t *testing.T, broker int, user string) *conn {
	c := dial(t, s.logins[broker], "test")
	c.must(1, &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})
	c.must(2, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00" + user + "\x00" + password)})
	return c
}

func (c *conn) send(version int16, request kmsg.Request) error {
	request.SetVersion(version)
	require.NoError(c.t, c.SetDeadline(time.Now().Add(proc.Patience)))
	c.sent++
	frame, err := wire.AppendRequest(nil, request, c.sent, c.clientID)
	require.NoError(c.t, err)
	_, err = c.Write(frame)
	return err
}

func (c *conn) receive(request kmsg.Request) (kmsg.Response, error) {
	var length uint32
	if err := binary.Read(c, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	frame := make([]byte, length)
	if _, err := io.ReadFull(c, frame); err != nil {
		return nil, err
	}
	c.answered++
	return wire.ReadResponse(frame, request, c.answered)
}

func (c *conn) do(version int16, request kmsg.Request) kmsg.Response {
	c.t.Helper()
	require.NoError(c.t, c.send(version, request))
	response, err := c.receive(request)
	require.NoError(c.t, err, "%s v%d", kmsg.NameForKey(request.Key()), version)
	return response
}

// must repeats a request until its response has no error.
func (c *conn) must(version int16, request kmsg.Request) (response kmsg.Response) {
	c.t.Helper()
	return c.await(version, request, "")
}

// await repeats a request until the errors in its response are those wanted.
func (c *conn) await(version int16, request kmsg.Request, want string) (response kmsg.Response) {
	c.t.Helper()
	harness.Eventually(c.t, fmt.Sprintf("%s to give %q", kmsg.NameForKey(request.Key()), want), func() error {
		if response = c.do(version, request); errorsIn(response) != want {
			return fmt.Errorf("it gives %q", errorsIn(response))
		}
		return nil
	})
	return response
}

// numbersIn lists the distinct values of the fields whose names end in suffix.
func numbersIn(value reflect.Value, suffix string) (numbers []int64) {
	switch value = reflect.Indirect(value); {
	case value.Kind() == reflect.Struct:
		for field, inner := range value.Fields() {
			if strings.HasSuffix(field.Name, suffix) {
				numbers = append(numbers, inner.Int())
			} else if field.IsExported() {
				numbers = append(numbers, numbersIn(inner, suffix)...)
			}
		}
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
		for i := range value.Len() {
			numbers = append(numbers, numbersIn(value.Index(i), suffix)...)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// errorsIn names the errors anywhere in a response.
func errorsIn(response kmsg.Response) string {
	var names []string
	for _, code := range numbersIn(reflect.ValueOf(response), "ErrorCode") {
		if code != 0 {
			names = append(names, kafka.ErrorCode(code).Error())
		}
	}
	return strings.Join(names, " ")
}

// produce writes one record of a size to partition 0.
func produce(topic string, size int) *kmsg.ProduceRequest {
	return produceAs(kmsg.RecordBatch{ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1}, topic, size)
}

// produceAs takes the batch's attributes and producer from header.
func produceAs(header kmsg.RecordBatch, topic string, size int) *kmsg.ProduceRequest {
	record := (&kmsg.Record{Value: make([]byte, size)}).AppendTo(nil)[1:] // Without its length, which is still 0.
	header.Magic, header.NumRecords, header.Records = 2, 1, append(kbin.AppendVarint(nil, int32(len(record))), record...)
	header.FirstTimestamp = time.Now().UnixMilli()
	header.MaxTimestamp = header.FirstTimestamp
	batch := header.AppendTo(nil)
	binary.BigEndian.PutUint32(batch[8:], uint32(len(batch)-12))
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	return &kmsg.ProduceRequest{Acks: 1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}},
	}}}
}

// fetch reads partition 0 from its start.
func fetch(topic string, id [16]byte, replica int32) *kmsg.FetchRequest {
	request, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	request.ReplicaID, partition.PartitionMaxBytes = replica, 1<<20
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: id, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return request
}

func createTopic(name string, partitions int32) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{
		TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}},
	}
}
