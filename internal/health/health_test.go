package health_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/internal/health"
	"klamm/kafka"
)

type ids = []kafka.BrokerID

func cluster() health.Cluster {
	c := health.Cluster{Controller: 1, Brokers: ids{1, 2, 3}}
	for id := range kafka.PartitionID(12) {
		c.Partitions = append(c.Partitions, health.Partition{
			TopicPartition: kafka.TopicPartition{Topic: "orders", Partition: id},
			Leader:         1, Replicas: ids{1, 2, 3}, ISR: ids{1, 2, 3}, MinISR: 2,
		})
	}
	return c
}

func TestCheck(t *testing.T) {
	for name, tc := range map[string]struct {
		harm                 func(c *health.Cluster, first *health.Partition)
		verdict, cause, step string
	}{
		"nothing": {harm: func(*health.Cluster, *health.Partition) {}, verdict: "Healthy: 3 brokers, 12 partitions, all in sync."},
		"a reassignment is no harm": {
			harm:    func(_ *health.Cluster, p *health.Partition) { p.ISR, p.Adding = ids{1, 2}, ids{3} },
			verdict: "Healthy: 3 brokers, 12 partitions, all in sync.",
		},
		"slow follower": {
			harm:    func(_ *health.Cluster, p *health.Partition) { p.ISR = ids{1, 2} },
			verdict: "Degraded: 1 partition is under-replicated.", cause: "Replicas on broker 3 are behind", step: "throttle of broker 3",
		},
		"dead broker": {
			harm:    func(c *health.Cluster, p *health.Partition) { c.Brokers, p.ISR = ids{1, 2}, ids{1, 2} },
			verdict: "Degraded: 1 partition is under-replicated; broker 3 is down.", cause: "down with broker 3", step: "Start broker 3.",
		},
		"failed disk": {
			harm: func(c *health.Cluster, p *health.Partition) {
				p.ISR, p.OfflineReplicas = ids{1, 2}, ids{3}
				c.Disks = []health.Disk{{Broker: 3, Path: "/data", Offline: true}}
			},
			verdict: `Degraded: 1 partition is under-replicated; log directory "/data" of broker 3 is offline.`,
			cause:   "failed log directory of broker 3", step: "replace the disk",
		},
		"below the minimum": {
			harm:    func(_ *health.Cluster, p *health.Partition) { p.ISR = ids{1} },
			verdict: "Failing: 1 partition is below min.insync.replicas and refusing acks=all.", cause: "brokers 2 and 3", step: "Wait",
		},
		"the minimum is capped by the replicas": {
			harm:    func(_ *health.Cluster, p *health.Partition) { p.Replicas, p.ISR, p.Adding = ids{1, 2}, ids{1}, ids{2} },
			verdict: "Healthy: 3 brokers, 12 partitions, all in sync.",
		},
		"the last in-sync replica is back with less": {
			harm: func(c *health.Cluster, p *health.Partition) {
				c.Partitions, c.Brokers, p.Leader, p.ISR = c.Partitions[:1], ids{1, 2}, kafka.NoBroker, ids{1}
			},
			verdict: "Failing: 1 partition is without a leader until every replica is back, since the in-sync ones may have lost records; broker 3 is down.",
			cause:   "down with broker 3", step: "elects the fullest",
		},
		"the last in-sync replica is down": {
			harm: func(c *health.Cluster, p *health.Partition) {
				c.Brokers, p.Leader, p.ISR = ids{1, 2}, kafka.NoBroker, ids{3}
			},
			verdict: "Failing: 1 partition is without a leader; broker 3 is down.", cause: "down with broker 3", step: "Start broker 3. If the last",
		},
		"many things": {
			harm: func(c *health.Cluster, p *health.Partition) {
				c.Controller, c.Unreachable, p.ISR = kafka.NoBroker, ids{2}, ids{1, 2}
				c.Disks = []health.Disk{{Broker: 1, TotalBytes: 100, UsableBytes: 10}, {Broker: 2, TotalBytes: 100, UsableBytes: 11}, {Broker: 3, TotalBytes: -1}}
			},
			verdict: "Failing: there is no controller; 1 partition is under-replicated; broker 2 is not answering; 1 more problem.",
			cause:   "election", step: "ZooKeeper",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := cluster()
			tc.harm(&c, &c.Partitions[0])
			report := health.Check(c)
			require.Equal(t, tc.verdict, report.Verdict)
			if tc.cause == "" {
				require.Equal(t, health.Healthy, report.Level)
				require.Empty(t, report.Problems)
				return
			}
			require.Contains(t, report.Problems[0].Cause, tc.cause)
			require.Contains(t, report.Problems[0].NextStep, tc.step)
		})
	}
}

func TestAProblemNamesTenPartitions(t *testing.T) {
	c := cluster()
	for i := range c.Partitions {
		c.Partitions[i].ISR = ids{1, 2}
	}
	problem := health.Check(c).Problems[0]
	require.Equal(t, 12, problem.PartitionCount)
	require.Len(t, problem.Partitions, 10)
	require.Equal(t, "orders-9", problem.Partitions[9])
}
