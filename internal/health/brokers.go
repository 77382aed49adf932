package health

import (
	"fmt"
	"slices"
	"strings"

	"klamm/internal/words"
	"klamm/kafka"
)

// fullPercent is the use from which a disk counts as nearly full.
const fullPercent = 90

func (c Cluster) controllerProblems() []Problem {
	if slices.Contains(c.Brokers, c.Controller) {
		return nil
	}
	return []Problem{{
		Level: Failing, Kind: "no-controller", Summary: "there is no controller",
		Cause:    "No broker has announced that it won the election, so failed leaders are not replaced and topics cannot change.",
		NextStep: "An election takes seconds. If this lasts, check that ZooKeeper has a quorum and that the brokers reach it.",
	}}
}

func (c Cluster) brokerProblems() (problems []Problem) {
	var down []kafka.BrokerID
	for _, p := range c.Partitions {
		for _, id := range p.Replicas {
			if !slices.Contains(c.Brokers, id) && !slices.Contains(down, id) {
				down = append(down, id)
			}
		}
	}
	if len(down) > 0 {
		problems = append(problems, Problem{
			Level: Degraded, Kind: "brokers-down", Summary: brokers(down) + " " + words.IsOrAre(len(down)) + " down",
			Cause:    "A broker that holds replicas is not registered in ZooKeeper: it was stopped, has crashed or is cut off.",
			NextStep: "Read the end of its log, and start it. If it is gone for good, move its replicas with kafka-reassign-partitions.sh.",
		})
	}
	if silent := c.Unreachable; len(silent) > 0 {
		problems = append(problems, Problem{
			Level: Degraded, Kind: "brokers-unreachable", Summary: brokers(silent) + " " + words.IsOrAre(len(silent)) + " not answering",
			Cause:    "A broker is registered but silent: it has just died, it hangs, or its advertised address cannot be reached from here.",
			NextStep: "Check its process and its advertised.listeners. A dead broker is replaced as leader after zookeeper.session.timeout.ms.",
		})
	}
	return problems
}

func (c Cluster) diskProblems() (problems []Problem) {
	for _, disk := range c.Disks {
		name := fmt.Sprintf("log directory %q of broker %d", disk.Path, disk.Broker)
		switch {
		case disk.Offline:
			problems = append(problems, Problem{
				Level: Degraded, Kind: "disk-offline", Summary: name + " is offline",
				Cause:    "A read or write there failed. The broker's log has the error.",
				NextStep: "Repair or replace the disk, and restart the broker. It copies what is missing from the other replicas.",
			})
		case disk.TotalBytes > 0 && disk.usedPercent() >= fullPercent:
			problems = append(problems, Problem{
				Level: Degraded, Kind: "disk-full", Summary: fmt.Sprintf("%s is %d%% full", name, disk.usedPercent()),
				Cause:    "More is written to its disk than retention removes.",
				NextStep: "Find the largest partitions with kafka-log-dirs.sh. Lower their retention, or move some with kafka-reassign-partitions.sh.",
			})
		}
	}
	return problems
}

func (d Disk) usedPercent() int64 { return (d.TotalBytes - d.UsableBytes) * 100 / d.TotalBytes }

// brokers gives "broker 1" or "brokers 1, 2 and 3".
func brokers(ids []kafka.BrokerID) string {
	var names []string
	for _, id := range slices.Sorted(slices.Values(ids)) {
		names = append(names, fmt.Sprint(id))
	}
	last := len(names) - 1
	if last == 0 {
		return "broker " + names[0]
	}
	return "brokers " + strings.Join(names[:last], ", ") + " and " + names[last]
}
