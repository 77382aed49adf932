package config

import (
	"strconv"
	"strings"

	"klamm/kafka"
)

// ThrottledReplicas is a set of one topic's replicas. The zero value is empty.
type ThrottledReplicas struct {
	all    bool
	listed map[replica]bool
}

type replica struct {
	partition kafka.PartitionID
	broker    kafka.BrokerID
}

// Includes reports whether the set holds the partition's replica on broker.
func (r ThrottledReplicas) Includes(partition kafka.PartitionID, broker kafka.BrokerID) bool {
	return r.all || r.listed[replica{partition, broker}]
}

func parseThrottledReplicas(v value) (ThrottledReplicas, bool) {
	if v.text == "*" || v.text == "" {
		return ThrottledReplicas{all: v.text == "*"}, true
	}
	listed := map[replica]bool{}
	for _, item := range v.list() {
		partitionText, brokerText, _ := strings.Cut(item, ":")
		partition, partitionErr := strconv.ParseUint(partitionText, 10, 31)
		broker, brokerErr := strconv.ParseUint(brokerText, 10, 31)
		if partitionErr != nil || brokerErr != nil {
			return ThrottledReplicas{}, false
		}
		listed[replica{kafka.PartitionID(partition), kafka.BrokerID(broker)}] = true
	}
	return ThrottledReplicas{listed: listed}, true
}
