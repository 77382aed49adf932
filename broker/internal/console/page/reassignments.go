package page

import (
	"net/http"
	"slices"

	"klamm/broker/internal/console"
	"klamm/broker/internal/console/survey"
	"klamm/broker/internal/metadata"
	"klamm/kafka"
)

type reassignments struct {
	Running int            `json:"running"`
	Copied  int64          `json:"copied"` // By those that are running,
	Needed  int64          `json:"needed"` // of these bytes.
	Rows    paged[moveRow] `json:"page"`   // Those that are running come first.
}

type moveRow struct {
	Topic     string            `json:"topic"`
	Partition kafka.PartitionID `json:"partition"`
	From      []kafka.BrokerID  `json:"from"`
	To        []kafka.BrokerID  `json:"to"`
	State     string            `json:"state"` // "running", "finished" or "cancelled".
	Copied    int64             `json:"copied"`
	Needed    int64             `json:"needed"`
}

func (v *visit) reassignments() (any, error) {
	if !v.may(seeOperations, "") {
		return nil, console.Refuse(http.StatusForbidden, "seeing reassignments takes Describe on the cluster")
	}
	sample := v.sample()
	cluster := v.Cluster.Current()
	var answer reassignments
	var rows []moveRow
	for _, move := range v.moves(slices.Concat(sample.Moves, sample.Ended)) {
		partition, exists := cluster.Partition(move.Partition)
		if !exists {
			continue
		}
		row := progressOf(move, partition, sample)
		if rows = append(rows, row); move.Ended.IsZero() {
			answer.Running++
			answer.Copied += row.Copied
			answer.Needed += row.Needed
		}
	}
	var err error
	answer.Rows, err = pageOf(v, rows)
	return answer, err
}

// progressOf compares each new replica's size with the leader's.
func progressOf(move survey.Move, now metadata.Partition, sample *survey.Sample) moveRow {
	row := moveRow{
		Topic: move.Partition.Topic, Partition: move.Partition.Partition, State: "running",
		From: without(move.Replicas, move.Adding), To: without(move.Replicas, move.Removing),
	}
	whole := sample.Logs[move.Partition].Bytes
	for _, id := range move.Adding {
		if row.Needed += whole; slices.Contains(now.ISR, id) {
			row.Copied += whole
		} else {
			row.Copied += min(whole, sample.Sizes[id][move.Partition])
		}
	}
	switch {
	case move.Ended.IsZero():
	case len(now.Replicas) == len(row.To) && len(without(now.Replicas, row.To)) == 0:
		row.State = "finished"
	default:
		row.State = "cancelled"
	}
	return row
}

func without(ids, unwanted []kafka.BrokerID) []kafka.BrokerID {
	return slices.DeleteFunc(slices.Clone(ids), func(id kafka.BrokerID) bool { return slices.Contains(unwanted, id) })
}
