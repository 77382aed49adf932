//go:build full && linux

package limits

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"klamm/internal/record/recordtest"
	"klamm/internal/security"
	"klamm/internal/wire"
	"klamm/internal/wire/wiretest"
	"klamm/kafka"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/test/internal/proc"
)

// memoryCap is the broker's RLIMIT_DATA. An allocation past it ends the process.
const memoryCap = 1024 * mib

// capped is a broker under the cap, beside which a client keeps producing.
type capped struct {
	*harness.Broker
	t    *testing.T
	sasl string // The address of a listener that needs a login.
}

func startCapped(t *testing.T, zooKeeper *zktest.Server, queuedBytes int) capped {
	c := harness.NewCluster(zooKeeper, map[string]string{
		"zookeeper.session.timeout.ms": "18000", "offsets.topic.replication.factor": "1", "sasl.enabled.mechanisms": "PLAIN",
		"queued.max.request.bytes":                            fmt.Sprint(queuedBytes),
		"listener.name.sasl_plaintext.plain.sasl.jaas.config": harness.JAAS(security.Plain, "user_a", "a"),
	})
	b := capped{Broker: c.Add(t), t: t, sasl: proc.FreeAddress(t)}
	b.Settings["listeners"] += ",SASL_PLAINTEXT://" + b.sasl
	b.Start(t, harness.Klamm)
	require.NoError(t, unix.Prlimit(b.PID(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
	c.CreateTopic(t, "bystander", nil, []int32{0})
	c.CreateTopic(t, "plain", nil, []int32{0})
	c.CreateTopic(t, "roomy", map[string]string{"max.message.bytes": "10000000"}, []int32{0}) // For a bomb in snappy.
	c.CreateTopic(t, "recompressed", map[string]string{"compression.type": "snappy"}, []int32{0})

	client, done := c.Client(t, kgo.DisableIdempotentWrite()), make(chan time.Duration)
	produce := func() time.Duration {
		ctx, cancel := context.WithTimeout(context.Background(), proc.Patience/3)
		defer cancel()
		began := time.Now()
		assert.NoError(t, client.ProduceSync(ctx, &kgo.Record{Topic: "bystander", Value: make([]byte, 1000)}).FirstErr())
		return time.Since(began)
	}
	produce()
	go func() {
		var slowest time.Duration
		for pace := time.Tick(20 * time.Millisecond); t.Context().Err() == nil; <-pace {
			slowest = max(slowest, produce())
		}
		done <- max(slowest, produce())
	}()
	t.Cleanup(func() {
		slowest := <-done
		require.True(t, b.Running(), "the broker has died")
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", b.PID()))
		require.NoError(t, err)
		t.Logf("the other client waited at most %v; the broker peaked at %.0f MiB", slowest.Round(time.Millisecond), figure(t, string(status), "VmHWM:")/1024)
	})
	return b
}

// send writes the bytes on so many connections at once. It returns the first
// frame that each gets, which is nil if the broker hangs up.
func (b capped) send(what, address string, connections int, data []byte) [][]byte {
	answers, began := make([][]byte, connections), time.Now()
	var all sync.WaitGroup
	for i := range answers {
		conn := dial(b.t, address)
		all.Go(func() {
			defer func() { _ = conn.Close() }()
			_, _ = conn.Write(data) // The broker need not read it all.
			var err error
			answers[i], err = readFrame(conn)
			assert.NotErrorIs(b.t, err, os.ErrDeadlineExceeded, what)
		})
	}
	all.Wait()
	b.t.Logf("%s, on %d: %v", what, connections, time.Since(began).Round(time.Millisecond))
	return answers
}

func (b capped) expectHangUp(what, address string, data []byte, logged string) {
	before := strings.Count(b.Output(), logged)
	require.Nil(b.t, b.send(what, address, 1, data)[0], what)
	b.Await(b.t, "the reason in the log", func() error {
		if strings.Count(b.Output(), logged) == before {
			return fmt.Errorf("no %q for %s", logged, what)
		}
		return nil
	})
}

func (b capped) expect(want kafka.ErrorCode, what string, connections int, request kmsg.Request) {
	for _, frame := range b.send(what, b.Addr, connections, frameOf(b.t, request)) {
		response, err := wire.ReadResponse(frame, request, 0)
		require.NoError(b.t, err, what)
		require.Equal(b.t, want, wiretest.Outcome(response), what)
	}
}

func TestFullLimits(t *testing.T) {
	usePlainBuild(t)
	zooKeeper := zktest.Start(t)
	for name, try := range map[string]func(capped){
		"Frames": tryFrames, "Lists": tryLists, "Repeats": tryRepeats, "Bombs": tryBombs, "OldBombs": tryOldBombs,
		"Rewrites": tryRewrites, "Logins": tryLogins, "HTTP": tryHTTP,
	} {
		t.Run(name, func(t *testing.T) { try(startCapped(t, zooKeeper, -1)) })
	}
	t.Run("LargeRequests", func(t *testing.T) {
		request := produceOf(7, "plain", recordtest.Batch{Records: zeros(60 * mib)}.Bytes())
		startCapped(t, zooKeeper, 2*largestRequest).expect(kafka.MessageTooLarge, "large requests under queued.max.request.bytes", crowd, request)
	})
}

const largestRequest = 100 * mib // The default of socket.request.max.bytes.

func length(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

func tryFrames(b capped) {
	for _, n := range []int{largestRequest + 1, 1<<31 - 1, -1} {
		b.expectHangUp(fmt.Sprint("a frame of length ", n), b.Addr, length(n), "socket.request.max.bytes")
	}
	for range 500 { // These are within the limit, but send next to nothing.
		conn := dial(b.t, b.Addr)
		b.t.Cleanup(func() { _ = conn.Close() })
		_, err := conn.Write(append(length(largestRequest), make([]byte, 5000)...))
		require.NoError(b.t, err)
	}
	b.expect(kafka.MessageTooLarge, "a batch over max.message.bytes", 1, produceOf(7, "plain", recordtest.Batch{Records: zeros(90 * mib)}.Bytes()))
}

// withList ends a request's frame with another list than its last, which is empty.
func withList(t *testing.T, request kmsg.Request, count int, entries []byte) []byte {
	frame := frameOf(t, request)
	frame = slices.Concat(frame[:len(frame)-4], length(count), entries)
	wire.SetLength(frame, len(frame))
	return frame
}

func tryLists(b capped) {
	const many = 12_000_000
	metadata, tooMany := kmsg.NewPtrMetadataRequest(), "too many entries"
	b.expectHangUp("a count with nothing behind it", b.Addr, withList(b.t, metadata, 1<<31-1, nil), "runs past the end")
	b.expectHangUp("empty names", b.Addr, withList(b.t, metadata, many, make([]byte, 2*many)), tooMany)
	b.expectHangUp("short names", b.Addr, withList(b.t, metadata, many, bytes.Repeat([]byte("\x00\x06orders"), many)), tooMany)
	offsets := &kmsg.OffsetFetchRequest{Version: 1, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "plain"}}}
	b.expectHangUp("numbers", b.Addr, withList(b.t, offsets, 2*many, make([]byte, 8*many)), tooMany)
	offsets.Topics[0].Partitions = make([]int32, 1<<20-1)
	for i := range offsets.Topics[0].Partitions {
		offsets.Topics[0].Partitions[i] = int32(i)
	}
	require.NotNil(b.t, b.send("as many numbers as are allowed", b.Addr, 1, frameOf(b.t, offsets))[0])
	metadata.Version = 12
	metadata.UnknownTags.Set(9, make([]byte, 2000))
	b.expectHangUp("a long tag", b.Addr, frameOf(b.t, metadata), tooMany)
}

// tryRepeats asks, in a small request, for a large answer again and again.
func tryRepeats(b capped) {
	const times = 16_000
	create := kmsg.NewPtrCreateTopicsRequest()
	create.TimeoutMillis, create.Topics = 60_000, []kmsg.CreateTopicsRequestTopic{{Topic: "wide", NumPartitions: 500, ReplicationFactor: 1}}
	require.NotNil(b.t, b.send("creating a topic", b.Addr, 1, frameOf(b.t, create))[0])
	for _, request := range []kmsg.Request{
		&kmsg.MetadataRequest{Topics: slices.Repeat([]kmsg.MetadataRequestTopic{{Topic: new("wide")}}, times)},
		&kmsg.DescribeConfigsRequest{Version: 3, IncludeSynonyms: true, IncludeDocumentation: true, Resources: slices.Repeat(
			[]kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "0"}}, times)},
	} {
		what := kmsg.NameForKey(request.Key()) + " of one thing many times"
		require.Less(b.t, len(b.send(what, b.Addr, 1, frameOf(b.t, request))[0]), 10*mib, what)
	}
}

func zeros(size int) []recordtest.Record {
	return []recordtest.Record{{Time: 1, Value: strings.Repeat("\x00", size)}}
}

func produceOf(version int16, topic string, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: version, Acks: 1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}},
	}}
}

const (
	gzip int16 = iota + 1
	snappy
	lz4
	zstd
	crowd = 24 // So many bombs, each expanded to the limit, are more than the cap.
)

func tryBombs(b capped) {
	for codec, name := range map[int16]string{gzip: "gzip", snappy: "snappy", lz4: "lz4", zstd: "zstd"} {
		bomb := produceOf(7, "roomy", recordtest.Batch{Records: zeros(128 * mib), Codec: codec}.Bytes())
		b.expect(kafka.MessageTooLarge, "a bomb in "+name, 1, bomb)
		b.expect(kafka.MessageTooLarge, "a bomb in "+name, crowd, bomb)
	}
}

func tryOldBombs(b capped) {
	for what, messages := range map[string][]byte{
		"one old message":         recordtest.Messages(1, gzip, 0, zeros(128*mib)...),
		"many small old messages": bytes.Repeat(recordtest.Messages(0, gzip, 0, zeros(mib)...), 128),
	} {
		b.expect(kafka.MessageTooLarge, what, 1, produceOf(2, "plain", messages))
		b.expect(kafka.MessageTooLarge, what, crowd, produceOf(2, "plain", messages))
	}
}

// tryRewrites has the broker write anew a batch that is just within the limit.
func tryRewrites(b capped) {
	batch := recordtest.Batch{Records: zeros(60 * mib), Codec: gzip}.Bytes()
	b.expect(kafka.MessageTooLarge, "a batch that outgrows max.message.bytes in the topic's codec", crowd, produceOf(7, "recompressed", batch))
	b.expect(0, "a batch within the limit", 1, produceOf(7, "plain", batch))
	for _, frame := range b.send("fetching it in an old format", b.Addr, crowd, frameOf(b.t, fetchOf(3, "plain"))) {
		require.Greater(b.t, len(frame), len(batch)/2)
	}
}

func tryLogins(b capped) {
	b.expectHangUp("a large frame before a login", b.sasl, append(length(mib), make([]byte, mib)...), "sasl.server.max.receive.size")
	b.expectHangUp("another request before a login", b.sasl, frameOf(b.t, kmsg.NewPtrMetadataRequest()), "Closed a connection")
}

func tryHTTP(b capped) {
	address := strings.TrimPrefix(b.URL(b.t), "http://")
	filler := strings.Repeat("a", 8*mib)
	for what, c := range map[string]struct{ request, status string }{
		"long headers": {"GET /metrics HTTP/1.1\r\nHost: " + address + "\r\nX: " + filler + "\r\n\r\n", "431"},
		"a long body": {"POST /api/login HTTP/1.1\r\nHost: " + address + "\r\nContent-Type: application/json\r\nContent-Length: 2000000000\r\n\r\n" +
			`{"user":"` + filler, "4"},
	} {
		conn, began := dial(b.t, address), time.Now()
		go func() { _, _ = io.WriteString(conn, c.request) }()
		var protocol, status string
		_, err := fmt.Fscan(conn, &protocol, &status)
		require.NoError(b.t, err, what)
		require.True(b.t, strings.HasPrefix(status, c.status), "%s: status %s", what, status)
		b.t.Logf("%s: status %s after %v", what, status, time.Since(began).Round(time.Millisecond))
		require.NoError(b.t, conn.Close())
	}
}
