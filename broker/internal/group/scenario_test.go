package group

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/broker/internal/coordinator"
	"klamm/config"
	"klamm/internal/coordrecord"
	"klamm/internal/record"
	"klamm/kafka"
)

// scenario runs one group, "g", and stands in for its shard. A session lasts 10
// seconds, a rebalance may take 30, and offsets are kept for 600.
type scenario struct {
	t         *testing.T
	now       time.Time
	settings  config.Groups
	partition *Partition
	timers    []scenarioTimer
	open      []coordinator.Entry
	log       []func(*Partition) // Replays what has been stored.
	// callers holds what each named member was last told.
	callers    map[string]Caller
	lastMarker func()
	out        strings.Builder
}

type scenarioTimer struct {
	when time.Time
	fire func(time.Time)
}

func (s *scenario) Append(_ time.Time, entry coordinator.Entry) { s.open = append(s.open, entry) }
func (s *scenario) Epoch() kafka.LeaderEpoch                    { return 0 }
func (s *scenario) Partition() kafka.PartitionID                { return 0 }

func (s *scenario) At(when time.Time, fire func(time.Time)) {
	s.timers = append(s.timers, scenarioTimer{when, fire})
	slices.SortStableFunc(s.timers, func(a, b scenarioTimer) int { return a.when.Compare(b.when) })
}

func (s *scenario) say(format string, args ...any) { fmt.Fprintf(&s.out, format+"\n", args...) }

// load starts a new coordinator on what has been stored.
func (s *scenario) load() {
	s.timers, s.open = nil, nil
	s.partition = NewPartition(s, Options{Settings: &s.settings, Logger: zap.NewNop(), Random: rand.NewChaCha8([32]byte{byte(len(s.log))})})
	for _, replay := range s.log {
		replay(s.partition)
	}
	s.partition.Start(s.now)
}

// replicate commits the open entries, or with an error refuses them.
func (s *scenario) replicate(err error) {
	for ; len(s.open) > 0; s.open = s.open[1:] {
		entry, first := s.open[0], kafka.Offset(len(s.log))
		for _, r := range entry.Records {
			header, stored := record.Header{}, record.Record{Offset: kafka.Offset(len(s.log)), Key: r.Key, Value: r.Value}
			if entry.Transaction != nil {
				header = record.Header{Attributes: record.Transactional, ProducerID: producer}
			}
			if err == nil {
				s.log = append(s.log, func(p *Partition) { require.NoError(s.t, p.Replay(&header, &stored)) })
			}
		}
		if err == nil && entry.Apply != nil {
			entry.Apply(s.now, first)
		}
		entry.Done(s.now, err)
	}
}

const producer kafka.ProducerID = 7

func nameOf(id MemberID) string { return strings.Split(string(id), "-")[0] }

func (s *scenario) join(name string, static bool) {
	subscription := (&kmsg.ConsumerMemberMetadata{Topics: []string{"orders"}}).AppendTo(nil)
	request := Join{Caller: s.caller(name), ProtocolType: consumerProtocolType, Profile: Profile{
		ClientID: name, SessionTimeout: 10 * time.Second, RebalanceTimeout: 30 * time.Second, Protocols: []Protocol{{"range", subscription}},
	}}
	if static {
		request.Instance = InstanceID(name)
	}
	s.partition.Join(s.now, request, func(joined Joined) {
		if joined.Err != nil {
			s.say("%s: %v", name, joined.Err)
			return
		}
		s.callers[name] = Caller{Group: "g", Member: joined.Member, Instance: request.Instance, Generation: joined.Generation}
		s.say("%s: joined generation %d, led by %s", name, joined.Generation, nameOf(joined.Leader))
	})
}

func (s *scenario) caller(name string) Caller {
	if caller, joined := s.callers[name]; joined {
		return caller
	}
	return Caller{Group: "g", Generation: NoGeneration}
}

func (s *scenario) step(command string, args []string) {
	arg := func(i int) string { return append(args, "", "", "")[i] }
	outcome := func(err error) { s.say("%s: %v", arg(0), kafka.CodeOf(err)) }
	number := func(i int) (n int) {
		_, err := fmt.Sscan(arg(i), &n)
		require.NoError(s.t, err)
		return n
	}
	switch command {
	case "initial-delay":
		s.settings.InitialRebalanceDelay = time.Duration(number(0)) * time.Second
	case "max-size":
		s.settings.MaxSize = int32(number(0))
	case "join":
		s.join(arg(0), arg(1) == "static")
	case "sync":
		s.partition.Sync(s.now, Sync{Caller: s.caller(arg(0))}, func(synced Synced) { outcome(synced.Err) })
	case "heartbeat":
		outcome(s.partition.Heartbeat(s.now, s.caller(arg(0))))
	case "commit":
		request := Commit{Caller: s.caller(arg(0)), Offsets: []PartitionOffset{{
			kafka.TopicPartition{Topic: arg(1)},
			coordrecord.CommittedOffset{Offset: kafka.Offset(number(2)), CommitTime: kafka.TimestampOf(s.now), ExpireTime: kafka.NoTimestamp},
		}}}
		if arg(0) == "producer" {
			request.Transaction = &coordinator.Transaction{Producer: producer}
		}
		s.partition.Commit(s.now, request, outcome)
	case "marker":
		at := kafka.Offset(len(s.log))
		s.log = append(s.log, func(p *Partition) { p.ReplayMarker(producer, arg(0) == "commit") })
		s.lastMarker = func() { s.partition.CompleteTransaction(producer, arg(0) == "commit", at) }
		s.lastMarker()
	case "last-marker-again":
		s.lastMarker()
	case "offset":
		found, err := s.partition.Offset("g", kafka.TopicPartition{Topic: arg(0)}, true)
		s.say("%s: %d, %v", arg(0), found.Offset, kafka.CodeOf(err))
	case "delete-topic":
		s.partition.ForgetTopics(s.now, map[string]bool{arg(0): true})
	case "wait":
		until := s.now.Add(time.Duration(number(0)) * time.Second)
		for len(s.timers) > 0 && !s.timers[0].when.After(until) {
			due := s.timers[0]
			s.timers, s.now = s.timers[1:], due.when
			due.fire(s.now)
			s.replicate(nil)
		}
		s.now = until
	case "refuse-writes":
		s.replicate(kafka.CoordinatorNotAvailable)
	case "fail-over":
		s.replicate(nil)
		s.partition.Stop(s.now)
		s.load()
	default:
		s.t.Fatalf("unknown step %q", command)
	}
}

// TestScenarios runs the files in testdata. A case is some steps, after which
// the writes are replicated. It prints the answers and then the group.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &scenario{t: t, now: time.Unix(1000, 0), callers: map[string]Caller{}, settings: config.Groups{
			MaxSessionTimeout: time.Minute, MaxSize: 10, OffsetRetention: 10 * time.Minute, OffsetRetentionCheckInterval: time.Minute,
		}}
		s.load()
		datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
			s.out.Reset()
			for line := range strings.Lines(d.Input) {
				s.step(strings.Fields(line)[0], strings.Fields(line)[1:])
			}
			s.replicate(nil)
			described := s.partition.Describe("g")
			var names []string
			for _, m := range described.Members {
				names = append(names, nameOf(m.ID))
			}
			s.say("%s %v", described.State, names)
			return s.out.String()
		})
	})
}
