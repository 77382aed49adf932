package metrics

import (
	"slices"
	"sync/atomic"
	"time"

	"klamm/internal/tally"
	"klamm/kafka"
)

var (
	brokerID           = gauge("klamm_broker_id", "This broker's id.")
	activeController   = gauge("klamm_active_controller", "1 if this broker is the controller.")
	clusterBrokers     = gauge("klamm_cluster_brokers", "Live brokers in the cluster.")
	clusterTopics      = gauge("klamm_cluster_topics", "Topics in the cluster.")
	clusterPartitions  = gauge("klamm_cluster_partitions", "Partitions in the cluster.")
	offlinePartitions  = gauge("klamm_offline_partitions", "Partitions in the cluster that have no leader.")
	awaitingReplicas   = gauge("klamm_partitions_awaiting_replicas", "Those of them whose ISR is back, but may have lost records.")
	nonPreferredLeader = gauge("klamm_non_preferred_leaders", "Partitions in the cluster that are not led by their first replica.")
	elections          = counter("klamm_leader_elections_total", "Changes of leader that this broker made as the controller.")
	uncleanElections   = counter("klamm_unclean_leader_elections_total", "Those in which the new leader was not in sync.")

	zooKeeperConnected   = gauge("klamm_zookeeper_connected", "1 if this broker's session has a connection to ZooKeeper.")
	zooKeeperDisconnects = counter("klamm_zookeeper_disconnects_total", "Connections to ZooKeeper that were lost.")
	zooKeeperExpiries    = counter("klamm_zookeeper_session_expirations_total", "ZooKeeper sessions that expired.")
	zooKeeperSeconds     = histogram("klamm_zookeeper_request_duration_seconds", "Time of ZooKeeper calls, with any wait for a connection.")
)

// Events counts what happens in parts that last only for a ZooKeeper session or
// a controller's term. It implements zkstore.Observer.
type Events struct {
	calls                       tally.Durations
	disconnects, expiries       atomic.Uint64
	elections, uncleanElections atomic.Uint64
}

// Answered times a ZooKeeper call.
func (e *Events) Answered(took time.Duration) { e.calls.Observe(took) }

// Disconnected counts a lost connection to ZooKeeper.
func (e *Events) Disconnected() { e.disconnects.Add(1) }

// Expired counts a lost ZooKeeper session.
func (e *Events) Expired() { e.expiries.Add(1) }

// Elected counts a change of a partition's leader.
func (e *Events) Elected(unclean bool) {
	if e.elections.Add(1); unclean {
		e.uncleanElections.Add(1)
	}
}

// cluster is reported by every broker, where Kafka has only the controller do
// it, so that it is there while the controller is a Java broker.
func (from Sources) cluster(s scrape) {
	cluster := from.Cluster.Current()
	topics := cluster.TopicNames()
	var partitions, offline, awaiting, displaced int
	for _, name := range topics {
		for _, p := range cluster.Topic(name).Partitions {
			partitions++
			if !cluster.IsLive(p.Leader) {
				offline++
				awaiting += oneIf(slices.ContainsFunc(p.ISR, func(id kafka.BrokerID) bool {
					return cluster.IsLive(id) && !slices.Contains(p.OfflineReplicas, id)
				}))
			} else if len(p.Replicas) > 0 && p.Leader != p.Replicas[0] {
				displaced++
			}
		}
	}
	put(s, brokerID, from.Self)
	put(s, activeController, oneIf(from.API.Controller.Active()))
	put(s, clusterBrokers, len(cluster.Brokers))
	put(s, clusterTopics, len(topics))
	put(s, clusterPartitions, partitions)
	put(s, offlinePartitions, offline)
	put(s, awaitingReplicas, awaiting)
	put(s, nonPreferredLeader, displaced)
	put(s, elections, from.Events.elections.Load())
	put(s, uncleanElections, from.Events.uncleanElections.Load())
}

func (from Sources) zooKeeper(s scrape) {
	put(s, zooKeeperConnected, oneIf(from.Member.Store().Connected()))
	put(s, zooKeeperDisconnects, from.Events.disconnects.Load())
	put(s, zooKeeperExpiries, from.Events.expiries.Load())
	putDurations(s, zooKeeperSeconds, tally.Read(&from.Events.calls))
}
