package test

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
)

// Partition i of a test's topic is written with codec i, which is also the
// codec's number in a batch.
var (
	codecNames = []string{"none", "gzip", "snappy", "lz4", "zstd"}
	codecs     = []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	}
)

const recordsPerCodec = 40

// sampleRecords gives each partition records that compress well and yet hold
// every kind of byte, with timestamps out of order.
func sampleRecords(topic string, base time.Time) [][]*kgo.Record {
	random := rand.NewChaCha8([32]byte{})
	partitions := make([][]*kgo.Record, len(codecs))
	for partition := range partitions {
		for i := range recordsPerCodec {
			noise := make([]byte, 50)
			_, _ = random.Read(noise)
			partitions[partition] = append(partitions[partition], &kgo.Record{
				Topic: topic, Partition: int32(partition), Offset: int64(i),
				Timestamp: base.Add(time.Duration(i*7%11) * time.Second),
				Key:       noise[:1+i%9], Value: slices.Repeat(noise, 10+i),
				Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("déjà")}, {Key: "trace", Value: []byte("vu")}, {Key: "flag"}},
			})
		}
		records := partitions[partition]
		records[3].Key, records[4].Value = nil, nil
		records[5].Value = slices.Repeat(records[5].Value, 200) // Several blocks of lz4 and snappy.
	}
	return partitions
}

// lines gives records in the form of Clients.java, sorted.
func lines(records []*kgo.Record) []string {
	encode := func(data []byte) string {
		if data == nil {
			return "null"
		}
		return hex.EncodeToString(data)
	}
	var all []string
	for _, r := range records {
		line := fmt.Sprintf("%s %d %d %d %s %s", r.Topic, r.Partition, r.Offset, r.Timestamp.UnixMilli(), encode(r.Key), encode(r.Value))
		for _, header := range r.Headers {
			line += " " + header.Key + "=" + encode(header.Value)
		}
		all = append(all, line)
	}
	slices.Sort(all)
	return all
}

func requireSameLines(t *testing.T, want, got []string) {
	t.Helper()
	require.Equal(t, len(want), len(got), "number of records")
	for i := range want {
		if want[i] != got[i] {
			t.Fatalf("a record differs:\nwant %.200s\ngot  %.200s", want[i], got[i])
		}
	}
}

func TestEveryClientReadsWhatEveryClientWrote(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, nil, subjects(3)...)
	topics := []string{"java", "franz", "kcat"}
	written := map[string][][]*kgo.Record{}
	for _, topic := range topics {
		c.CreateTopic(t, topic, nil, slices.Concat(everyLeader, everyLeader)[:len(codecs)]...)
		written[topic] = sampleRecords(topic, time.Now().Add(-time.Hour))
	}

	writeWithJava(t, c, written["java"])
	started := time.Now().Truncate(time.Millisecond)
	for partition, codec := range codecs {
		write(t, c, sampleRecords("franz", written["franz"][0][0].Timestamp)[partition], kgo.ProducerBatchCompression(codec))
		writeWithKcat(t, c, written["kcat"][partition])
	}

	var want, readByFranz []*kgo.Record
	for _, topic := range topics {
		for partition, records := range c.Read(t, topic, slices.Repeat([]int64{recordsPerCodec}, len(codecs))...) {
			require.EqualValues(t, partition, records[5].Attrs.CompressionType(), "the codec of %s-%d", topic, partition)
			if topic == "kcat" { // It cannot be given timestamps.
				for i, record := range records {
					require.WithinRange(t, record.Timestamp, started, time.Now())
					written[topic][partition][i].Timestamp = record.Timestamp
				}
			}
			want, readByFranz = append(want, written[topic][partition]...), append(readByFranz, records...)
		}
		c.AwaitIdenticalReplicas(t, topic)
	}
	t.Run("franz-go", func(t *testing.T) { requireSameLines(t, lines(want), lines(readByFranz)) })
	t.Run("Java", func(t *testing.T) {
		output := harness.Reference(t, "testdata/Clients.java", append([]string{"read", c.Bootstrap()}, topics...)...).Run(t)
		requireSameLines(t, lines(want), slices.Sorted(strings.SplitSeq(strings.TrimSuffix(output, "\n"), "\n")))
	})
	t.Run("kcat", func(t *testing.T) {
		var records []*kgo.Record
		for _, topic := range topics {
			records = append(records, readWithKcat(t, c, topic)...)
		}
		requireSameLines(t, lines(want), lines(records))
	})
}

func writeWithJava(t *testing.T, c *harness.Cluster, partitions [][]*kgo.Record) {
	producer := harness.Reference(t, "testdata/Clients.java", append([]string{"write", c.Bootstrap()}, codecNames...)...)
	for _, record := range slices.Concat(partitions...) {
		producer.Stdin += lines([]*kgo.Record{record})[0] + "\n"
	}
	producer.Run(t)
}

// writeWithKcat sends the records of one partition, which have the same headers.
func writeWithKcat(t *testing.T, c *harness.Cluster, records []*kgo.Record) {
	const keyEnd, recordEnd = "<end of key>", "<end of record>"
	first := records[0]
	producer := harness.Program("kcat", "-P", "-b", c.Bootstrap(), "-t", first.Topic, "-p", fmt.Sprint(first.Partition),
		"-z", codecNames[first.Partition], "-Z", "-K", keyEnd, "-D", recordEnd)
	for _, header := range first.Headers {
		producer.Args = append(producer.Args, "-H", strings.TrimSuffix(header.Key+"="+string(header.Value), "="))
	}
	for _, record := range records {
		producer.Stdin += string(record.Key) + keyEnd + string(record.Value) + recordEnd
	}
	producer.Run(t)
}

func readWithKcat(t *testing.T, c *harness.Cluster, topic string) (records []*kgo.Record) {
	output := bufio.NewReader(strings.NewReader(harness.Program("kcat", "-C", "-b", c.Bootstrap(), "-t", topic, "-e",
		"-X", "check.crcs=true", "-X", "fetch.wait.max.ms=10", "-f", `%p %o %T %K %S %h\n%k%s`).Run(t)))
	take := func(size int) []byte {
		if size < 0 {
			return nil
		}
		data := make([]byte, size)
		_, err := io.ReadFull(output, data)
		require.NoError(t, err)
		return data
	}
	for {
		heading, err := output.ReadString('\n')
		if err != nil {
			return records
		}
		var (
			record             = &kgo.Record{Topic: topic}
			millis             int64
			keySize, valueSize int
			headers            string
		)
		_, err = fmt.Sscan(heading, &record.Partition, &record.Offset, &millis, &keySize, &valueSize, &headers)
		require.NoError(t, err, "%q", heading)
		record.Timestamp, record.Key, record.Value = time.UnixMilli(millis), take(keySize), take(valueSize)
		for text := range strings.SplitSeq(headers, ",") {
			name, value, _ := strings.Cut(text, "=")
			header := kgo.RecordHeader{Key: name}
			if value != "NULL" {
				header.Value = []byte(value)
			}
			record.Headers = append(record.Headers, header)
		}
		records = append(records, record)
	}
}
