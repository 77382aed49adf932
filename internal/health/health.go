// Package health judges a cluster. Check is a pure function of a plain view, so
// the console, which builds the view from a broker's memory, and klamm status,
// which builds it from Kafka's requests, give the same verdict.
package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"klamm/internal/words"
	"klamm/kafka"
)

// Cluster is what is known of a cluster. What is not known is left out.
type Cluster struct {
	Controller kafka.BrokerID   // NoBroker if there is none.
	Brokers    []kafka.BrokerID // The registered ones.
	// Unreachable are registered brokers that did not answer the observer.
	Unreachable []kafka.BrokerID
	Partitions  []Partition
	Disks       []Disk
}

// Partition is where a partition lives.
type Partition struct {
	kafka.TopicPartition
	Leader          kafka.BrokerID // NoBroker if there is none.
	Replicas, ISR   []kafka.BrokerID
	OfflineReplicas []kafka.BrokerID
	// Adding are the replicas that a reassignment is still filling.
	Adding []kafka.BrokerID
	MinISR int // The topic's min.insync.replicas, or 0.
}

// Disk is a log directory.
type Disk struct {
	Broker                  kafka.BrokerID
	Path                    string
	Offline                 bool
	TotalBytes, UsableBytes int64 // Not positive if unknown.
}

// Level is how bad things are.
type Level string

// The levels.
const (
	Healthy  Level = "healthy"
	Degraded Level = "degraded" // Clients are served, with less margin than there should be.
	Failing  Level = "failing"  // Some reads, writes or elections cannot happen.
)

var levelsWorstFirst = []Level{Failing, Degraded, Healthy}

// Report is the judgement of a cluster.
type Report struct {
	Level    Level     `json:"level"`
	Verdict  string    `json:"verdict"`  // One line.
	Problems []Problem `json:"problems"` // The worst first. Never nil.
}

// Problem is one thing that an operator should act on.
type Problem struct {
	Level    Level  `json:"level"`
	Kind     string `json:"kind"` // A stable name for scripts, such as "offline-partitions".
	Summary  string `json:"summary"`
	Cause    string `json:"cause"`
	NextStep string `json:"nextStep"`
	// Partitions names the first of the PartitionCount that are affected.
	Partitions     []string `json:"partitions,omitempty"`
	PartitionCount int      `json:"partitionCount,omitempty"`
}

// Check judges a cluster.
func Check(c Cluster) Report {
	problems := slices.Concat(c.controllerProblems(), c.partitionProblems(), c.brokerProblems(), c.diskProblems())
	if len(problems) == 0 {
		return Report{Level: Healthy, Problems: []Problem{}, Verdict: fmt.Sprintf("Healthy: %s, %s, all in sync.",
			words.Count(len(c.Brokers), "broker"), words.Count(len(c.Partitions), "partition"))}
	}
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Compare(slices.Index(levelsWorstFirst, a.Level), slices.Index(levelsWorstFirst, b.Level))
	})
	return Report{Level: problems[0].Level, Verdict: verdict(problems), Problems: problems}
}

func verdict(problems []Problem) string {
	const told = 3
	var parts []string
	for _, problem := range problems[:min(told, len(problems))] {
		parts = append(parts, problem.Summary)
	}
	if len(problems) > told {
		parts = append(parts, words.Count(len(problems)-told, "more problem"))
	}
	return words.Sentence(string(problems[0].Level) + ": " + strings.Join(parts, "; "))
}
