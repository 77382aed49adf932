package txn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"klamm/broker/internal/coordinator"
	"klamm/config"
	"klamm/internal/coordrecord"
	"klamm/internal/record"
	"klamm/kafka"
)

// TestScenarios runs the files in testdata. They have one transactional id, and
// a topic "t" whose partition n is led by broker n.
//
//	init [as=(id,epoch)] [timeout=ms]       InitProducerId
//	add as=(id,epoch) to=(n,...) [conn=n]   AddPartitionsToTxn
//	verify as=(id,epoch) to=(n,...)
//	commit, abort as=(id,epoch) [conn=n]    EndTxn
//	answer broker=n [with=CODE]             the response to the oldest marker for n
//	leader partition=n broker=n             -1 is nobody, and "gone" deletes it
//	replicas slow | refusing | prompt       how the log treats records from now on
//	stored as=(id,epoch) state=n            a record from an earlier coordinator
//	failover                                a new machine loads the log
//	wait duration
//	describe
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &scene{t: t, now: time.UnixMilli(1e12), nextID: 100, leaders: map[kafka.PartitionID]kafka.BrokerID{1: 1, 2: 2, 3: 3}}
		s.failOver()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			s.out.Reset()
			s.run(t, d)
			s.settle()
			return cmp.Or(s.out.String(), "nothing")
		})
	})
}

const theID = "teller"

// scene is a machine's shard and surroundings.
type scene struct {
	t       *testing.T
	out     strings.Builder
	now     time.Time
	machine *Machine
	epoch   kafka.LeaderEpoch
	nextID  kafka.ProducerID
	leaders map[kafka.PartitionID]kafka.BrokerID

	replicas string
	log      []coordinator.Record
	open     []*openEntry
	timers   []timer
	markers  map[kafka.BrokerID][]*marker
}

type openEntry struct {
	coordinator.Entry
	refusal error
}

func (e *openEntry) finish(now time.Time, err error) {
	if done := e.Done; done != nil {
		e.Done = nil
		done(now, err)
	}
}

type timer struct {
	when time.Time
	fire func(time.Time)
}

func (s *scene) printf(format string, args ...any) { fmt.Fprintf(&s.out, format+"\n", args...) }

func (s *scene) run(t *testing.T, d *datadriven.TestData) {
	var as, to []int
	connection := 1
	d.MaybeScanArgs(t, "as", &as)
	d.MaybeScanArgs(t, "to", &to)
	d.MaybeScanArgs(t, "conn", &connection)
	claim := Claim{ID: theID, Producer: NoProducer}
	if as != nil {
		claim.Producer = kafka.ProducerOf(int64(as[0]), int16(as[1]))
	}
	for _, n := range to {
		claim.Partitions = append(claim.Partitions, kafka.TopicPartition{Topic: "t", Partition: kafka.PartitionID(n)})
	}
	command := d.Cmd // d is reused, and a reply may come during a later command.
	reply := func(err error) { s.printf("%s: %v", command, cmp.Or(err, error(kafka.NoError))) }

	switch d.Cmd {
	case "init":
		timeout := 60000
		d.MaybeScanArgs(t, "timeout", &timeout)
		s.init(InitRequest{ID: theID, Timeout: time.Duration(timeout) * time.Millisecond, Current: claim.Producer, Fresh: kafka.NoProducerID}, reply)
	case "add":
		s.machine.Add(s.now, AddRequest{claim, kafka.Connection(connection)}, reply)
	case "verify":
		for _, verdict := range s.machine.Verify(claim) {
			reply(verdict)
		}
	case "commit", "abort":
		if err := s.machine.End(s.now, EndRequest{theID, claim.Producer, d.Cmd == "commit", kafka.Connection(connection)}, reply); err != nil {
			reply(err)
		}
	case "describe":
		if described, err := s.machine.Describe(theID); err != nil {
			reply(err)
		} else {
			s.printf("%s", format(described))
		}
	case "stored":
		var state int
		d.ScanArgs(t, "state", &state)
		stored := coordrecord.Transaction{Producer: claim.Producer, State: coordrecord.TransactionState(state), Updated: kafka.TimestampOf(s.now)}
		s.log = append(s.log, coordinator.Record{Key: coordrecord.TransactionKey(theID), Value: stored.Encode()})
	default:
		s.happen(t, d)
	}
}

// happen runs the commands that are not requests.
func (s *scene) happen(t *testing.T, d *datadriven.TestData) {
	var broker, partition int
	d.MaybeScanArgs(t, "broker", &broker)
	switch d.Cmd {
	case "answer":
		var name string
		d.MaybeScanArgs(t, "with", &name)
		waiting := s.markers[kafka.BrokerID(broker)]
		require.NotEmpty(t, waiting, "%s: no marker was sent there", d.Pos)
		s.markers[kafka.BrokerID(broker)] = waiting[1:]
		s.machine.markerAnswered(s.now, waiting[0], func(kafka.TopicPartition) error { return errorNamed(t, name) })
	case "leader":
		d.ScanArgs(t, "partition", &partition)
		if s.leaders[kafka.PartitionID(partition)] = kafka.BrokerID(broker); d.HasArg("gone") {
			delete(s.leaders, kafka.PartitionID(partition))
		}
	case "replicas":
		s.replicas = d.CmdArgs[0].Key
	case "failover":
		s.failOver()
	case "wait":
		duration, err := time.ParseDuration(d.CmdArgs[0].Key)
		require.NoError(t, err)
		s.wait(s.now.Add(duration))
	default:
		d.Fatalf(t, "unknown command")
	}
}

func errorNamed(t *testing.T, name string) error {
	if name == "" {
		return nil
	}
	for code := kafka.UnknownServerError; code <= kafka.TransactionAbortable; code++ {
		if code.Error() == name {
			return code
		}
	}
	t.Fatalf("no error is named %s", name)
	return nil
}

func (s *scene) init(request InitRequest, refuse Reply) {
	reply := func(granted kafka.Producer, err error) {
		if err != nil {
			refuse(err)
		} else {
			s.printf("init: producer %d, epoch %d", granted.ID, granted.Epoch)
		}
	}
	err := s.machine.Init(s.now, request, reply)
	if errors.Is(err, ErrNeedsProducerID) {
		request.Fresh = s.nextID
		s.nextID++
		err = s.machine.Init(s.now, request, reply)
	}
	if err != nil {
		refuse(err)
	}
}

func (s *scene) failOver() {
	for _, entry := range s.open {
		entry.finish(s.now, kafka.NotCoordinator)
	}
	if s.machine != nil {
		s.machine.Stop(s.now)
	}
	s.open, s.timers, s.markers = nil, nil, map[kafka.BrokerID][]*marker{}
	s.epoch++
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "message", EncodeDuration: zapcore.StringDurationEncoder, ConsoleSeparator: " "})
	s.machine = newMachine(s, s, &Outcomes{}, zap.New(zapcore.NewCore(encoder, zapcore.AddSync(&s.out), zap.InfoLevel)))
	for _, stored := range s.log {
		if err := s.machine.Replay(nil, &record.Record{Key: stored.Key, Value: stored.Value}); err != nil {
			s.printf("skipped: %v", err)
		}
	}
	s.machine.Start(s.now)
}

func (s *scene) settle() {
	for len(s.open) > 0 && (s.replicas != "slow" || s.open[0].refusal != nil) {
		entry := s.open[0]
		if s.open = s.open[1:]; entry.refusal == nil && entry.Apply != nil {
			entry.Apply(s.now, 0)
		}
		entry.finish(s.now, entry.refusal)
	}
}

func (s *scene) wait(until time.Time) {
	for len(s.timers) > 0 && !s.timers[0].when.After(until) {
		due := s.timers[0]
		s.now, s.timers = due.when, s.timers[1:]
		due.fire(s.now)
		s.settle()
	}
	s.now = until
}

func format(t coordrecord.Transaction) string {
	return fmt.Sprintf("%v as=(%d,%d) %v", t.State, t.Producer.ID, t.Producer.Epoch, t.Partitions)
}

func (s *scene) Append(now time.Time, entry coordinator.Entry) {
	open := &openEntry{Entry: entry}
	s.open = append(s.open, open)
	verb := "write"
	if s.replicas == "refusing" {
		verb, open.refusal = "refused", kafka.CoordinatorNotAvailable
	} else {
		s.log = append(s.log, entry.Records...)
	}
	for _, stored := range entry.Records {
		text := "tombstone"
		if stored.Value != nil {
			value, err := coordrecord.ReadTransaction(stored.Value)
			require.NoError(s.t, err)
			text = format(value)
		}
		s.printf("%s %s", verb, text)
	}
	if entry.Timeout > 0 {
		s.At(now.Add(entry.Timeout), func(now time.Time) { open.finish(now, kafka.RequestTimedOut) })
	}
}

func (s *scene) At(when time.Time, fire func(time.Time)) {
	s.timers = append(s.timers, timer{when, fire})
	slices.SortStableFunc(s.timers, func(a, b timer) int { return a.when.Compare(b.when) })
}

func (s *scene) Epoch() kafka.LeaderEpoch     { return s.epoch }
func (s *scene) Partition() kafka.PartitionID { return 0 }

func (s *scene) settings() *config.Transactions {
	return &config.Transactions{TimeoutCheckInterval: 10 * time.Second, IDExpiry: 24 * time.Hour, ExpiryCheckInterval: time.Hour}
}

func (s *scene) leaderOf(tp kafka.TopicPartition) (kafka.BrokerID, bool) {
	if leader, exists := s.leaders[tp.Partition]; exists {
		return leader, true
	}
	return kafka.NoBroker, false
}

func (s *scene) send(to kafka.BrokerID, m *marker) {
	s.markers[to] = append(s.markers[to], m)
	s.printf("to broker %d: commit=%t as=(%d,%d) coordinator-epoch=%d %v",
		to, m.commit, m.producer.ID, m.producer.Epoch, m.coordinatorEpoch, m.partitions)
}
