package health

import (
	"maps"
	"slices"
	"strings"

	"klamm/internal/words"
	"klamm/kafka"
)

// maxNamed is how many partitions a problem lists.
const maxNamed = 10

// symptom gathers the partitions that ail in one way, and the brokers to blame.
type symptom struct {
	partitions []kafka.TopicPartition
	blamed     map[absence]map[kafka.BrokerID]bool
}

// absence is why a replica does not serve.
type absence int

const (
	brokerDown absence = iota
	diskFailed
	behind
	unelected
)

// advice explains each absence. BROKERS stands for those to blame.
var advice = map[absence]struct{ cause, nextStep string }{
	brokerDown: {"replicas are down with BROKERS", "start BROKERS"},
	diskFailed: {"replicas are in a failed log directory of BROKERS", "repair or replace the disk, and restart BROKERS"},
	behind: {"replicas on BROKERS are behind their leaders",
		"wait if they are catching up after a restart; otherwise check the disk, network and replication throttle of BROKERS"},
	unelected: {"no leader has been elected from BROKERS", "look in the controller's log for the reason"},
}

func (c Cluster) partitionProblems() []Problem {
	var offline, awaiting, underMinISR, underReplicated symptom
	for _, p := range c.Partitions {
		missing := slices.DeleteFunc(slices.Clone(p.Replicas), func(id kafka.BrokerID) bool {
			return slices.Contains(p.ISR, id) || slices.Contains(p.Adding, id)
		})
		away := slices.DeleteFunc(slices.Clone(p.Replicas), func(id kafka.BrokerID) bool { return c.serves(p, id) })
		switch {
		case p.Leader == kafka.NoBroker && len(away) > 0 && slices.ContainsFunc(p.ISR, func(id kafka.BrokerID) bool { return c.serves(p, id) }):
			awaiting.add(c, p, away, unelected)
		case !slices.Contains(c.Brokers, p.Leader):
			offline.add(c, p, p.ISR, unelected)
		case len(p.ISR) < min(p.MinISR, len(p.Replicas)-len(p.Adding)): // Brokers ask for no more than there are.
			underMinISR.add(c, p, missing, behind)
		case len(missing) > 0:
			underReplicated.add(c, p, missing, behind)
		}
	}
	return slices.Concat(
		offline.problem(Failing, "offline-partitions", "without a leader",
			" If the last in-sync replica is lost for good, kafka-leader-election.sh --election-type unclean elects another, and loses the records that it lacks."),
		awaiting.problem(Failing, "awaiting-replicas", "without a leader until every replica is back, since the in-sync ones may have lost records",
			" If one is lost for good, kafka-leader-election.sh --election-type unclean elects the fullest of the rest."),
		underMinISR.problem(Failing, "under-min-isr", "below min.insync.replicas and refusing acks=all", ""),
		underReplicated.problem(Degraded, "under-replicated", "under-replicated", ""))
}

func (c Cluster) serves(p Partition, id kafka.BrokerID) bool {
	return slices.Contains(c.Brokers, id) && !slices.Contains(p.OfflineReplicas, id)
}

// add notes a partition and its absent replicas. Those that are neither down
// nor on a failed disk are absent for the reason given.
func (s *symptom) add(c Cluster, p Partition, absent []kafka.BrokerID, otherwise absence) {
	s.partitions = append(s.partitions, p.TopicPartition)
	for _, id := range absent {
		switch {
		case !slices.Contains(c.Brokers, id):
			s.blame(brokerDown, id)
		case slices.Contains(p.OfflineReplicas, id):
			s.blame(diskFailed, id)
		default:
			s.blame(otherwise, id)
		}
	}
}

func (s *symptom) blame(why absence, id kafka.BrokerID) {
	if s.blamed == nil {
		s.blamed = map[absence]map[kafka.BrokerID]bool{}
	}
	if s.blamed[why] == nil {
		s.blamed[why] = map[kafka.BrokerID]bool{}
	}
	s.blamed[why][id] = true
}

func (s *symptom) problem(level Level, kind, state, lastResort string) []Problem {
	if len(s.partitions) == 0 {
		return nil
	}
	var causes, steps, named []string
	for _, why := range slices.Sorted(maps.Keys(s.blamed)) {
		who := strings.NewReplacer("BROKERS", brokers(slices.Collect(maps.Keys(s.blamed[why]))))
		causes = append(causes, words.Sentence(who.Replace(advice[why].cause)))
		steps = append(steps, words.Sentence(who.Replace(advice[why].nextStep)))
	}
	slices.SortFunc(s.partitions, kafka.TopicPartition.Compare)
	for _, tp := range s.partitions[:min(maxNamed, len(s.partitions))] {
		named = append(named, tp.String())
	}
	return []Problem{{
		Level: level, Kind: kind,
		Summary:    words.Count(len(s.partitions), "partition") + " " + words.IsOrAre(len(s.partitions)) + " " + state,
		Cause:      strings.Join(causes, " "),
		NextStep:   strings.Join(steps, " ") + lastResort,
		Partitions: named, PartitionCount: len(s.partitions),
	}}
}
