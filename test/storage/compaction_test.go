package storage

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"klamm/internal/record"
	"klamm/internal/record/recordtest"
	"klamm/test/harness"
)

const keyed = "keyed"

// Kafka writes a log. Kafka and Klamm each compact a copy, and each then serves
// the other's.
func TestCompactionMatchesKafka(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, map[string]string{
		"log.cleaner.enable": "false", "log.cleaner.backoff.ms": "100", "log.cleaner.dedupe.buffer.size": "4000000",
		"replica.high.watermark.checkpoint.interval.ms": "100", "transaction.state.log.num.partitions": "1",
		"transaction.state.log.replication.factor": "1", "transaction.state.log.min.isr": "1",
	}, harness.Java)
	b := c.Brokers[0]
	c.CreateTopic(t, keyed, map[string]string{"cleanup.policy": "compact", "segment.bytes": "3000"}, []int32{0})
	writeKeyed(t, c)
	original := readKeyed(t, c)
	b.Shutdown(t)

	other := filepath.Join(t.TempDir(), "other")
	require.NoError(t, os.CopyFS(other, os.DirFS(b.Dir)))
	serve := func(kind harness.Kind) contents {
		b.Start(t, kind)
		defer b.Shutdown(t)
		c.AwaitInSync(t, keyed)
		harness.Eventually(t, "the log is compacted", func() error {
			if progress, _ := os.ReadFile(filepath.Join(b.Dir, "cleaner-offset-checkpoint")); !strings.Contains(string(progress), keyed) {
				return errors.New("the cleaner's checkpoint does not list it")
			}
			return nil
		})
		return readKeyed(t, c)
	}
	exchangeDisks := func() {
		require.NoError(t, errors.Join(os.Rename(b.Dir, other+"-old"), os.Rename(other, b.Dir), os.Rename(other+"-old", other)))
	}

	b.Settings["log.cleaner.enable"] = "true"
	byKafka := serve(harness.Java)
	require.Less(t, len(byKafka.all), len(original.all)/2)
	require.Equal(t, byKafka, serve(harness.Klamm), "Klamm on Kafka's disk")
	exchangeDisks()
	require.Equal(t, byKafka, serve(harness.Klamm), "compacted by Klamm")
	require.Equal(t, byKafka, serve(harness.Java), "Kafka on Klamm's disk")
}

// writeKeyed mixes plain, committed and aborted writes in every codec, and leaves
// a transaction open near the end.
func writeKeyed(t *testing.T, c *harness.Cluster) {
	ctx, chance := harness.Context(t), rand.New(rand.NewPCG(1, 2))
	write := func(client *kgo.Client) {
		var records []*kgo.Record
		for range 1 + chance.IntN(12) {
			r := &kgo.Record{Topic: keyed, Key: fmt.Append(nil, "key", chance.IntN(60))}
			if chance.IntN(6) > 0 {
				r.Value = fmt.Append(nil, strings.Repeat("value", 10), chance.Uint32())
			}
			records = append(records, r)
		}
		require.NoError(t, client.ProduceSync(ctx, records...).FirstErr())
	}
	var plain []*kgo.Client
	for _, codec := range []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	} {
		plain = append(plain, c.Client(t, kgo.ProducerBatchCompression(codec)))
	}
	transactional := c.Client(t, kgo.TransactionalID("t"), kgo.TransactionTimeout(10*time.Minute))
	for i := range 30 {
		require.NoError(t, transactional.BeginTransaction())
		write(transactional)
		write(plain[i%5])
		write(transactional)
		require.NoError(t, transactional.EndTransaction(ctx, i%3 > 0))
	}
	require.NoError(t, transactional.BeginTransaction())
	write(transactional)
	for range 15 {
		write(plain[0])
	}
}

// contents is all that a consumer can learn of a log.
type contents struct {
	all, committed []recordtest.Record
	batches        []string
}

func readKeyed(t *testing.T, c *harness.Cluster) (found contents) {
	versions := kversion.V3_9_0()
	versions.SetMaxKeyVersion(int16(kmsg.Fetch), 12) // The last that names topics.
	client := c.Client(t, kgo.MaxVersions(versions))
	defer client.Close()
	for isolation, into := range []*[]recordtest.Record{&found.all, &found.committed} {
		for offset := int64(0); ; {
			fetched := fetchKeyed(t, client, offset, int8(isolation))
			if len(fetched.RecordBatches) == 0 {
				break
			}
			records, _, err := recordtest.Decode(fetched.RecordBatches, offset, fetched.AbortedTransactions...)
			require.NoError(t, err)
			*into = append(*into, records...)
			var h record.Header
			for rest := fetched.RecordBatches; len(rest) > 0; rest = rest[h.Size:] {
				require.NoError(t, h.Parse(rest))
				found.batches = append(found.batches, fmt.Sprint(h.First, h.Last, h.Count, h.Attributes, h.ProducerID, h.MaxTimestamp))
			}
			offset = int64(h.Last) + 1
		}
	}
	return found
}

func fetchKeyed(t *testing.T, client *kgo.Client, offset int64, isolation int8) kmsg.FetchResponseTopicPartition {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = offset, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = isolation
	request.Topics = []kmsg.FetchRequestTopic{{Topic: keyed, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(harness.Context(t), client.SeedBrokers()[0])
	require.NoError(t, err)
	require.Zero(t, response.Topics[0].Partitions[0].ErrorCode)
	return response.Topics[0].Partitions[0]
}
