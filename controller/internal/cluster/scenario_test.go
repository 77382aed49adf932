package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"klamm/internal/interbroker"
	"klamm/kafka"
	"klamm/zkstore"
)

// TestScenarios runs the files in testdata. Each command is an event. Its output
// is what follows from it: the writes, which ZooKeeper accepts, any warnings,
// and the requests. A command with the argument "quietly" prints nothing.
//
//	takeover brokers=(..) [restarted=(..)] [marked=(..)]   with a line for each partition:
//	    t-0 replicas=(..) [adding=(..)] [removing=(..)] [leader=N isr=(..) epoch=N version=N]
//	topic name=t [no-id]            the znode is rewritten, with a line for each partition
//	edit-state                      a state znode is rewritten, or with no leader deleted
//	up, down, bounce, shutdown, disk-notice id=N
//	lose id=N                       it declares a loss and registers; takeover has lost=(..)
//	answer from=N [end=N] [epochs=(EPOCH,START,..)] [epoch=N] [error=CODE]
//	                                about its logs; without epochs, as a Java broker does
//	propose, elect, reassign, moves, mark, vanish, policy, allow-unclean, rebalance, stalls
//	reply from=N [error=CODE]       answers all that a broker has been sent
//
// Run with -rewrite to regenerate the output, and read it before keeping it.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &scenario{}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			s.t = t
			s.out.Reset()
			s.run(d.Cmd, args{t, d.CmdArgs}, d.Input)
			s.settle()
			if d.HasArg("quietly") || s.out.Len() == 0 {
				return "ok"
			}
			return s.out.String()
		})
	})
}

type scenario struct {
	t       *testing.T
	view    *View
	out     strings.Builder
	zxid    kafka.BrokerEpoch
	brokers map[kafka.BrokerID]kafka.BrokerEpoch
	losses  map[kafka.BrokerID]kafka.BrokerEpoch
	unclean map[string]bool
	pending map[kafka.BrokerID][]Message
}

func (s *scenario) printf(format string, values ...any) { fmt.Fprintf(&s.out, format+"\n", values...) }

func (s *scenario) run(command string, a args, input string) {
	switch command {
	case "takeover":
		s.takeover(a, s.lines(input))
	case "topic":
		s.setTopics(s.lines(input), !a.has("no-id"))
	case "edit-state":
		s.setStates(s.lines(input))
	case "up", "bounce":
		s.register(a.ids("id"))
	case "lose":
		s.declareLosses(a.ids("id"))
		s.register(a.ids("id"))
	case "answer":
		s.answerInquiry(a)
	case "down":
		maps.DeleteFunc(s.brokers, func(id kafka.BrokerID, _ kafka.BrokerEpoch) bool { return a.ids("id").has(id) })
		s.register(nil)
	case "shutdown":
		id := a.ids("id")[0]
		require.NoError(s.t, s.view.BeginShutdown(id, s.brokers[id]))
		s.settle()
		s.printf("still leads %v", s.view.LedBy(id))
	case "disk-notice":
		s.view.DiskChanged(a.ids("id")[0])
	case "reply":
		s.reply(a)
	case "propose":
		s.propose(a)
	case "elect":
		s.elect(a)
	case "reassign":
		if _, err := s.view.Reassign(a.partition(), a.ids("to")); err != nil {
			s.printf("%v: %v", kafka.CodeOf(err), err)
		}
	case "moves":
		s.setMoves(s.lines(input))
	case "mark":
		s.view.SetMarkers(a.values("topics"))
	case "vanish":
		s.view.TopicVanished(a.values("topic")[0])
	case "policy":
		s.view.SetPolicy(Policy{UncleanElection: a.has("unclean"), DeleteTopics: !a.has("no-delete"), Demoted: a.ids("demoted"), Protocol: interbroker.Latest()})
	case "allow-unclean":
		s.unclean[a.values("topic")[0]] = true
		s.view.Reconsider(a.values("topic")[0])
	case "rebalance":
		s.view.Rebalance(a.number("tolerance"))
	case "retry":
		s.view.Retry(a.ids("id")[0])
	case "stalls":
		s.view.ReportStalls()
	default:
		s.t.Fatalf("unknown command %q", command)
	}
}

// statesWritten is the transaction that wrote the states which a takeover finds.
const statesWritten = 100

func (s *scenario) takeover(a args, partitions []args) {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "m", LevelKey: "l", EncodeLevel: zapcore.LowercaseLevelEncoder, ConsoleSeparator: " "})
	s.view = NewView(1, 2, zap.New(zapcore.NewCore(encoder, zapcore.AddSync(&s.out), zap.WarnLevel)))
	s.view.SetPolicy(Policy{DeleteTopics: true, Protocol: interbroker.Latest()})
	s.brokers, s.unclean, s.pending = map[kafka.BrokerID]kafka.BrokerEpoch{}, map[string]bool{}, map[kafka.BrokerID][]Message{}
	s.zxid, s.losses = 0, map[kafka.BrokerID]kafka.BrokerEpoch{}
	s.register(a.ids("brokers"))
	s.zxid = statesWritten
	s.declareLosses(a.ids("lost"))
	s.register(a.ids("restarted").with(a.ids("lost")...))
	s.setTopics(partitions, true)
	s.view.SetMarkers(a.values("marked"))
	if late := a.ids("lost-meanwhile"); len(late) > 0 {
		s.declareLosses(late)
		s.register(late)
	}
}

func (s *scenario) register(started ids) {
	for _, id := range started {
		s.zxid++
		s.brokers[id] = s.zxid
	}
	var all []Registration
	for _, id := range slices.Sorted(maps.Keys(s.brokers)) {
		all = append(all, Registration{Broker: kafka.Broker{ID: id}, Epoch: s.brokers[id]})
	}
	s.view.SetBrokers(all)
	s.view.SetLosses(maps.Clone(s.losses))
}

func (s *scenario) declareLosses(brokers ids) {
	for _, id := range brokers {
		s.zxid++
		s.losses[id] = s.zxid
	}
}

func (s *scenario) deleteSettledLosses() {
	for _, id := range slices.Sorted(maps.Keys(s.losses)) {
		if s.view.LossSettled(id) {
			s.printf("delete the loss of %d", id)
			delete(s.losses, id)
			s.view.SetLosses(maps.Clone(s.losses))
		}
	}
}

func (s *scenario) setTopics(partitions []args, withID bool) {
	for _, group := range Grouped(partitions, func(a args) string { return a.partition().Topic }) {
		znode := zkstore.Topic{Name: group[0].partition().Topic, Partitions: map[kafka.PartitionID]zkstore.Assignment{}}
		if withID {
			copy(znode.ID[:], znode.Name)
		}
		for _, a := range group {
			znode.Partitions[a.partition().Partition] = zkstore.Assignment{Replicas: a.ids("replicas"), Adding: a.ids("adding"), Removing: a.ids("removing")}
		}
		added := s.view.SetTopic(znode, s.view.TopicID(znode))
		s.setStates(slices.DeleteFunc(slices.Clone(group), func(a args) bool { return !slices.Contains(added, a.partition()) }))
	}
}

func (s *scenario) setStates(partitions []args) {
	for _, a := range partitions {
		if a.has("leader") {
			s.view.SetState(a.partition(), a.state(), statesWritten)
		} else {
			s.view.SetNoState(a.partition())
		}
	}
}

func (s *scenario) setMoves(entries []args) {
	moves := &zkstore.ReassignmentPlan{}
	for _, a := range entries {
		moves.Moves = append(moves.Moves, zkstore.Move{Partition: a.partition(), Replicas: a.ids("replicas"), LogDirs: a.values("dirs")})
	}
	s.view.SetMoves(moves)
}

func (s *scenario) propose(a args) {
	proposal := Proposal{TopicPartition: a.partition(), State: a.state(), MemberEpochs: map[kafka.BrokerID]kafka.BrokerEpoch{}}
	for _, id := range a.ids("seen-before-restart") {
		proposal.MemberEpochs[id] = s.brokers[id] - 1
	}
	answer, write, code := s.view.Judge(proposal)
	if write {
		s.writeState(answer)
	}
	s.printf("answer %v", code)
}

func (s *scenario) elect(a args) {
	kind := Preferred
	if a.has("unclean") {
		kind = Unclean
	}
	s.view.Elect(a.partition(), kind)
	s.settle()
	s.printf("now %v", kafka.CodeOf(s.view.ElectionOutcome(a.partition(), kind)))
}

func (s *scenario) settle() {
	for round := 0; ; round++ {
		require.Less(s.t, round, 50, "the plans never end")
		plan := s.view.Plan()
		if plan.Empty() {
			s.send(s.view.Messages())
			s.deleteSettledLosses()
			return
		}
		s.execute(plan)
	}
}

func (s *scenario) execute(plan Plan) {
	for _, name := range plan.Settings {
		s.view.SetUnclean(name, s.unclean[name] || s.view.policy.UncleanElection)
	}
	if plan.Moves != nil {
		s.printf("write /admin/reassign_partitions with %d left", len(plan.Moves.Moves))
		s.view.MovesWritten(*plan.Moves)
	}
	for _, w := range plan.States {
		s.writeState(w)
	}
	for _, notes := range plan.Notes {
		s.printf("write notes of %s origin=%v retired=%v", notes.Topic, notes.Origin, notes.Retired)
		s.view.SetNotes(notes)
	}
	for _, znode := range plan.Topics {
		var text []string
		for _, number := range slices.Sorted(maps.Keys(znode.Partitions)) {
			a := znode.Partitions[number]
			text = append(text, fmt.Sprintf("%d=%s", number, assignmentText(a.Replicas, a.Adding, a.Removing)))
		}
		s.printf("write topic %s id=%s %s", znode.Name, strings.Trim(string(znode.ID[:]), "\x00"), strings.Join(text, " "))
		s.view.TopicWritten(znode)
	}
	for _, name := range plan.Deletions {
		s.printf("delete the znodes of %s", name)
		s.view.TopicDeleted(name)
	}
	for _, name := range plan.Markers {
		s.printf("delete the marker of %s", name)
		s.view.MarkerRemoved(name)
	}
}

func (s *scenario) writeState(w StateWrite) {
	s.printf("write %s leader=%d isr=%s epoch=%d version=%d%s", w.TopicPartition, w.State.Leader, list(w.State.ISR),
		w.State.LeaderEpoch, w.State.PartitionEpoch, flag(w.State.Recovering, "recovering"))
	s.view.StateWritten(w)
}

// args are the arguments of a command, or of one line of its input.
type args struct {
	t    *testing.T
	list []datadriven.CmdArg
}

func (s *scenario) lines(input string) []args {
	var all []args
	for line := range strings.Lines(input) {
		_, parsed, err := datadriven.ParseLine("line " + strings.TrimSpace(line))
		require.NoError(s.t, err)
		all = append(all, args{s.t, parsed})
	}
	return all
}

func (a args) has(key string) bool {
	return slices.ContainsFunc(a.list, func(arg datadriven.CmdArg) bool { return arg.Key == key })
}

func (a args) values(key string) []string {
	for _, arg := range a.list {
		if arg.Key == key {
			return slices.DeleteFunc(slices.Clone(arg.Vals), func(value string) bool { return value == "" })
		}
	}
	return nil
}

func (a args) atoi(text string) int {
	number, err := strconv.Atoi(text)
	require.NoError(a.t, err)
	return number
}

func (a args) number(key string) int {
	if !a.has(key) {
		return 0
	}
	return a.atoi(a.values(key)[0])
}

// ids is nil only if the argument is absent.
func (a args) ids(key string) ids {
	if !a.has(key) {
		return nil
	}
	all := ids{}
	for _, value := range a.values(key) {
		all = append(all, kafka.BrokerID(a.atoi(value)))
	}
	return all
}

func (a args) partition() kafka.TopicPartition {
	topic, number, _ := strings.Cut(a.list[0].Key, "-")
	return kafka.TopicPartition{Topic: topic, Partition: kafka.PartitionID(a.atoi(number))}
}

func (a args) state() kafka.PartitionState {
	return kafka.PartitionState{
		Leader: kafka.BrokerID(a.number("leader")), ISR: a.ids("isr"), Recovering: a.has("recovering"),
		LeaderEpoch: kafka.LeaderEpoch(a.number("epoch")), PartitionEpoch: kafka.PartitionEpoch(a.number("version")),
	}
}
