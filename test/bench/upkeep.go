package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"klamm/test/harness"
)

// The data of the rows at 1x, and of the throttled move.
const (
	compactionBytes = 32 * megabyte
	recoveryBytes   = 100 * megabyte
	moveBytes       = 200 * megabyte
	moveRate        = 10 * megabyte
)

// measureSizes adds the rows NAME-1x and NAME-10x.
func (b *bench) measureSizes(t *scope, results *table, name string, sides []side, size float64, round func(*scope, side, float64) sample) {
	for _, times := range []float64{1, 10} {
		if row := fmt.Sprintf("%s-%gx", name, times); b.wantsAny(row) {
			b.measure(t, results, row, sides, b.rounds, func(t *scope, s side) sample { return round(t, s, size*times*b.scale) })
		}
	}
}

func (b *bench) measureCompaction(t *scope) {
	if !b.wantsAny("compaction-1x", "compaction-10x") {
		return
	}
	sides := b.startSides(t, 1, map[string]string{"log.cleaner.backoff.ms": "50"})
	for _, s := range sides {
		for start := time.Now(); s.kind == harness.Java && time.Since(start) < b.warmUp/3; {
			t.within(func(t *scope) { compactionRound(t, s, 3*compactionBytes*b.scale) })
		}
	}
	b.measureSizes(t, &table{
		title:   "Compaction of one partition of 100-byte values, in which each key comes ten times in random order.",
		columns: []string{"MB", "Seconds", "CPU-seconds", "MB per CPU-second", "Resident MB"},
	}, "compaction", sides, compactionBytes, compactionRound)
}

func compactionRound(t *scope, s side, size float64) sample {
	const copies = 10
	p := s.createTopic(t, 1, 1, map[string]string{"segment.bytes": fmt.Sprint(int(size / 4))})[0]
	keys := fillWithKeys(t, p, int(size)/len(newBatch(batched.records, batched.valueSize, func() []byte { return key(0) })), copies)
	dirty, active := closedSegments(t, filepath.Join(s.Brokers[0].Dir, p.topic+"-0"))
	admin := s.Admin(t)
	syscall.Sync() // Else the syncs of the rolled segments would run into the round.
	primePageCache(t, int64(size/2))

	cpu, start := s.cpuSeconds(t), time.Now()
	t.altered(admin.AlterTopicConfigs(harness.Context(t), []kadm.AlterConfig{set("cleanup.policy", "compact")}, p.topic))
	await(t, "compaction", func() error {
		checkpoint, err := os.ReadFile(filepath.Join(s.Brokers[0].Dir, "cleaner-offset-checkpoint"))
		if err == nil && !strings.Contains(string(checkpoint), fmt.Sprintf("\n%s 0 %d\n", p.topic, active)) {
			return fmt.Errorf("the cleaner's checkpoint is %q", checkpoint)
		}
		return err
	})
	seconds := time.Since(start).Seconds()
	cpu, resident := s.cpuSeconds(t)-cpu, s.residentMB(t)

	distinct := len(slices.Compact(slices.Sorted(slices.Values(keys[:active]))))
	require.NoError(t, p.checkCount(int64(distinct)+p.end-active))
	s.deleteTopic(t, p.topic)
	return sample{dirty, seconds, cpu, dirty / cpu, resident}
}

func key(n int) []byte { return strconv.AppendInt([]byte("key-"), 1e9+int64(n), 10) }

// fillWithKeys writes batches, and returns the number of each record's key.
func fillWithKeys(t *scope, p *partition, batches, copies int) []int {
	keys := rand.New(rand.NewPCG(1, 1)).Perm(batches * batched.records)
	for i := range keys {
		keys[i] /= copies
	}
	written := 0
	_, err := p.produce(batched.window, func() *write {
		if written == len(keys) {
			return nil
		}
		return p.prepare(newBatch(batched.records, batched.valueSize, func() []byte {
			written++
			return key(keys[written-1])
		}))
	})
	require.NoError(t, err)
	return keys
}

// closedSegments gives the size of what the cleaner may take, and where that ends.
func closedSegments(t *scope, dir string) (megabytes float64, end int64) {
	segments, err := filepath.Glob(filepath.Join(dir, "*.log"))
	require.NoError(t, err)
	last := len(segments) - 1
	for _, segment := range segments[:last] {
		info, err := os.Stat(segment)
		require.NoError(t, err)
		megabytes += float64(info.Size()) / megabyte
	}
	end, err = strconv.ParseInt(strings.TrimSuffix(filepath.Base(segments[last]), ".log"), 10, 64)
	require.NoError(t, err)
	return megabytes, end
}

func (b *bench) measureRecovery(t *scope) {
	if !b.wantsAny("recovery-1x", "recovery-10x") {
		return
	}
	b.measureSizes(t, &table{
		title: "Recovery after kill -9: from the start of the process, once its old session has expired, " +
			"until six partitions serve all their records. None had been synced, and all are in the page cache.",
		columns: []string{"MB", "Seconds", "CPU-seconds"},
	}, "recovery", b.startSides(t, 1, map[string]string{"zookeeper.session.timeout.ms": "3000", "zookeeper.connection.timeout.ms": "30000"}),
		recoveryBytes, recoveryRound)
}

func recoveryRound(t *scope, s side, size float64) sample {
	broker, partitions := s.Brokers[0], s.createTopic(t, batched.partitions, 1, nil)
	written := batched.fill(t, partitions, size, stuck)
	broker.Kill()
	harness.Eventually(t, "the session to expire", func() error {
		if !strings.Contains(harness.Script(t, "zookeeper-shell.sh", s.Connect, "ls", "/brokers/ids").Run(t), "[]") {
			return errors.New("the broker is still registered")
		}
		return nil
	})

	start := time.Now()
	broker.Launch(t, s.kind)
	for _, p := range partitions {
		await(t, "recovery", p.checkEnd)
	}
	seconds, cpu := time.Since(start).Seconds(), s.cpuSeconds(t)

	onEach(t, partitions, func(p *partition) (tally, error) { return tally{}, p.checkCount(p.end) })
	s.deleteTopic(t, partitions[0].topic)
	return sample{float64(written.bytes) / megabyte, seconds, cpu}
}

func (b *bench) measureThrottle(t *scope) {
	if !b.wantsAny("throttle") {
		return
	}
	results := &table{
		title:   fmt.Sprintf("One move of a partition under a throttle of %g MB/s, from the request until the new replica leads.", moveRate/megabyte),
		columns: []string{"MB", "Seconds", "MB/s", "% of the throttle"},
	}
	b.measure(t, results, "throttle", b.startSides(t, 2, nil), 1, func(t *scope, s side) sample {
		partitions, admin, ctx := s.createTopic(t, 1, 1, nil), s.Admin(t), harness.Context(t)
		p, size := partitions[0], float64(batched.fill(t, partitions, moveBytes*b.scale, stuck).bytes)
		rate := fmt.Sprint(int(moveRate))
		t.altered(admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{
			set("leader.replication.throttled.rate", rate), set("follower.replication.throttled.rate", rate),
		}, 0, 1))
		t.altered(admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{
			set("leader.replication.throttled.replicas", "0:0"), set("follower.replication.throttled.replicas", "0:1"),
		}, p.topic))

		start := time.Now()
		moves, err := admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{p.topic: {0: {1}}})
		require.NoError(t, errors.Join(err, moves.Error()))
		p.close()
		p.leader = s.Brokers[1].Addr
		await(t, "the move", p.checkEnd)
		seconds := time.Since(start).Seconds()

		require.NoError(t, p.checkCount(p.end))
		return sample{size / megabyte, seconds, size / megabyte / seconds, 100 * size / seconds / moveRate}
	})
}
