package zkstore

import (
	"fmt"
	"strconv"

	"klamm/kafka"
	"klamm/zkstore/internal/tree"
)

// Kafka's layout, relative to the chroot.
const (
	brokersPath           = "/brokers/ids"
	topicsPath            = "/brokers/topics"
	brokerSequencePath    = "/brokers/seqid"
	controllerPath        = "/controller"
	controllerEpochPath   = "/controller_epoch"
	clusterPath           = "/cluster"
	clusterIDPath         = "/cluster/id"
	featurePath           = "/feature"
	deleteMarkersPath     = "/admin/delete_topics"
	reassignmentPath      = "/admin/reassign_partitions"
	preferredElectionPath = "/admin/preferred_replica_election"
	configPath            = "/config"
	configChangesPath     = "/config/changes"
	isrChangesPath        = "/isr_change_notification"
	logDirEventsPath      = "/log_dir_event_notification"
	producerIDBlockPath   = "/latest_producer_id_block"
)

// basePaths are the znodes that every broker makes sure of, parents first.
var basePaths = []string{
	"/consumers",
	"/brokers", brokersPath, topicsPath, brokerSequencePath,
	"/admin", deleteMarkersPath,
	configPath, configChangesPath, "/config/topics", "/config/brokers", "/config/users", "/config/clients", "/config/ips",
	isrChangesPath, logDirEventsPath, producerIDBlockPath,
}

// CreateBasePaths creates those of Kafka's permanent znodes that are missing.
// Their data is null: Java's producer id allocation fails on empty data.
func (s *Store) CreateBasePaths() error { return s.ensureEach(basePaths) }

func brokerPath(id kafka.BrokerID) string { return tree.Join(brokersPath, strconv.Itoa(int(id))) }

func topicPath(topic string) string { return tree.Join(topicsPath, topic) }

func deleteMarkerPath(topic string) string { return tree.Join(deleteMarkersPath, topic) }

func partitionsPath(topic string) string { return topicPath(topic) + "/partitions" }

func partitionPath(tp kafka.TopicPartition) string {
	return fmt.Sprintf("%s/%d", partitionsPath(tp.Topic), tp.Partition)
}

func statePath(tp kafka.TopicPartition) string { return partitionPath(tp) + "/state" }
