package tools_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
)

func testMirror(r rig) {
	kind := r.cluster.Brokers[0].Kind
	target := harness.NewCluster(r.cluster.ZooKeeper, nil)
	target.Start(r, kind)
	target.CreateTopic(r, "mirrored", map[string]string{"max.message.bytes": "30000", "retention.ms": "-1"}, []int32{0})
	r.create("mirrored", "--replica-assignment 1 --config retention.ms=-1")
	r.create("mirrored-not", "--replica-assignment 1")
	r.must(producer+"--topic mirrored-not", "stays\n")

	source, admin := r.cluster.Client(r, kgo.DefaultProduceTopic("mirrored")), r.cluster.Admin(r)
	var written []*kgo.Record
	write := func(records ...*kgo.Record) {
		require.NoError(r, source.ProduceSync(harness.Context(r), records...).FirstErr())
		written = append(written, records...)
	}
	committed := func() int64 {
		offsets, err := admin.FetchOffsets(harness.Context(r), "mirror")
		require.NoError(r, err)
		if offset, ok := offsets.Lookup("mirrored", 0); ok {
			return offset.At
		}
		return -1
	}
	awaitCommit := func() {
		harness.Eventually(r, "the mirror's commit", func() error {
			if at := committed(); at != int64(len(written)) {
				return fmt.Errorf("it is at %d of %d", at, len(written))
			}
			return nil
		})
	}
	mirror := func(to *harness.Cluster, producerProperties string, flags ...string) harness.Command {
		return harness.Script(r, "kafka-mirror-maker.sh", append(flags, "--include", "other,mirror.d", "--offset.commit.interval.ms", "100",
			"--consumer.config", r.file("group.id=mirror\nheartbeat.interval.ms=100\nbootstrap.servers="+r.cluster.Bootstrap()),
			"--producer.config", r.file(producerProperties+"\nbootstrap.servers="+to.Bootstrap()))...)
	}

	loop := mirror(r.cluster, "").Try(r)
	require.Equal(r, 1, loop.Code)
	require.Contains(r, loop.Stderr, "are the same cluster")

	// A new group starts at the end, and must remember where that was.
	running := r.start(mirror(target, ""))
	awaitCommit()
	require.Zero(r, running.Stop(r))

	// The target refuses the fourth record.
	longAgo := time.UnixMilli(1e12)
	write(
		&kgo.Record{Key: []byte("k"), Value: []byte("v"), Timestamp: longAgo, Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("1")}, {Key: "h"}}},
		&kgo.Record{Key: []byte("deleted"), Timestamp: longAgo.Add(-time.Hour)},
		&kgo.Record{Key: []byte{}, Value: []byte(strings.Repeat("x", 20000))},
		&kgo.Record{Value: []byte(strings.Repeat("y", 40000))},
		&kgo.Record{Value: []byte("behind")},
	)
	refused := mirror(target, "").Try(r)
	require.Equal(r, 1, refused.Code)
	require.Contains(r, refused.Stderr, "the record at offset 3 of mirrored-0 was not copied: MESSAGE_TOO_LARGE")
	require.EqualValues(r, 3, committed())

	raise := []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: "max.message.bytes"}}
	_, err := target.Admin(r).AlterTopicConfigs(harness.Context(r), raise, "mirrored")
	require.NoError(r, err)
	harness.Eventually(r, "the higher limit", func() error {
		configs, err := target.Admin(r).DescribeTopicConfigs(harness.Context(r), "mirrored")
		require.NoError(r, err)
		for _, config := range configs[0].Configs {
			if config.Key == "max.message.bytes" && config.MaybeValue() == "30000" {
				return fmt.Errorf("it is %s", config.MaybeValue())
			}
		}
		return nil
	})
	running = r.start(mirror(target, "delivery.timeout.ms=3000"))
	awaitCommit()

	// The target goes away. The mirror reads on, and passes many commit intervals before it gives up.
	target.Brokers[0].Shutdown(r)
	before := committed()
	write(&kgo.Record{Value: []byte("while the target is down")})
	require.Equal(r, 1, running.Wait(r))
	require.Contains(r, running.Output(), "offset 5 of mirrored-0 was not copied")
	require.Equal(r, before, committed())

	target.Brokers[0].Start(r, kind)
	running = r.start(mirror(target, "", "--num.streams", "2"))
	awaitCommit()
	require.Zero(r, running.Stop(r))

	describe := func(records []*kgo.Record) (lines []string) {
		for _, record := range records {
			lines = append(lines, fmt.Sprintf("%#v %t %q %#v %d", record.Key, record.Value == nil, record.Value,
				append([]kgo.RecordHeader{}, record.Headers...), record.Timestamp.UnixMilli()))
		}
		return lines
	}
	require.Equal(r, describe(written), describe(target.Read(r, "mirrored", int64(len(written)))[0]))
	topics, err := target.Admin(r).ListTopics(harness.Context(r))
	require.NoError(r, err)
	require.Equal(r, []string{"mirrored"}, topics.Names())
}
