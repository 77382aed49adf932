package broker

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"klamm/broker/internal/metadata"
	"klamm/kafka"
)

// stage is how far through its life a broker is.
type stage = int32

const (
	starting stage = iota
	catchingUp
	// A broker stays ready until it stops. Otherwise a fault that all share, such
	// as an outage of ZooKeeper, would take them all out of a load balancer.
	ready
	stopping
)

// probes answer a supervisor, or a script that restarts one broker after another.
type probes struct {
	broker *broker
	stage  atomic.Int32
}

// probe answers 200 if check passes, and 503 with the reason if not.
func probe(check func() error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
}

// serving returns the cluster as the broker knows it, if it is in a state to know.
func (p *probes) serving() (*metadata.Cluster, error) {
	switch p.stage.Load() {
	case starting:
		return nil, errors.New("starting: the broker is loading its logs or joining the cluster")
	case stopping:
		return nil, errors.New("stopping")
	}
	return p.broker.Cluster.Current(), nil
}

// ready passes once the broker has rejoined the ISR of each of its partitions.
func (p *probes) ready() error {
	cluster, err := p.serving()
	if err != nil || p.stage.Load() == ready {
		return err
	}
	if !p.informed(cluster) {
		return errors.New("waiting to hear from the controller")
	}
	self := p.broker.self.ID
	behind := p.count(cluster, func(_ string, partition metadata.Partition, wanted []kafka.BrokerID) bool {
		// Without a leader there is nobody to catch up with, and the last member
		// of the ISR may be the broker that a supervisor will start next.
		return slices.Contains(wanted, self) && !slices.Contains(partition.ISR, self) && cluster.IsLive(partition.Leader)
	})
	if behind > 0 {
		return fmt.Errorf("catching up: replicas that are not in sync yet: %d", behind)
	}
	p.stage.CompareAndSwap(catchingUp, ready)
	return nil
}

// informed is false also between a new Java controller's first update, which
// has only the brokers, and its second.
func (p *probes) informed(cluster *metadata.Cluster) bool {
	store := p.broker.Member.Store()
	if !cluster.IsLive(p.broker.self.ID) || !store.Connected() {
		return false
	}
	if len(cluster.TopicNames()) > 0 {
		return true
	}
	topics, err := store.TopicNames()
	return err == nil && len(topics) == 0
}

// safeToStop passes unless a partition would stop taking writes without this
// broker, and would not once its other replicas have caught up.
func (p *probes) safeToStop() error {
	cluster, err := p.serving()
	if err != nil {
		return err
	}
	if !p.informed(cluster) {
		return errors.New("unknown: the broker is out of touch with ZooKeeper or the controller")
	}
	needed := p.count(cluster, func(topic string, partition metadata.Partition, wanted []kafka.BrokerID) bool {
		minISR := int(p.broker.Settings.Topic(topic).MinInsyncReplicas)
		return slices.Contains(partition.ISR, p.broker.self.ID) && len(partition.ISR) <= minISR && len(partition.ISR) < len(wanted)
	})
	if needed > 0 {
		return fmt.Errorf("wait: partitions that would fall below min.insync.replicas: %d", needed)
	}
	return nil
}

// count counts the partitions that match. Wanted are a partition's replicas,
// without those that a reassignment is still adding, which can take days.
func (p *probes) count(cluster *metadata.Cluster, matches func(topic string, _ metadata.Partition, wanted []kafka.BrokerID) bool) (count int) {
	adding := map[kafka.TopicPartition][]kafka.BrokerID{}
	for _, hosted := range p.broker.Replicas.Stats().Partitions {
		if len(hosted.Adding) > 0 {
			adding[hosted.ID] = hosted.Adding
		}
	}
	for _, topic := range cluster.TopicNames() {
		for _, partition := range cluster.Topic(topic).Partitions {
			added := adding[kafka.TopicPartition{Topic: topic, Partition: partition.ID}]
			wanted := slices.DeleteFunc(slices.Clone(partition.Replicas), func(id kafka.BrokerID) bool { return slices.Contains(added, id) })
			if matches(topic, partition, wanted) {
				count++
			}
		}
	}
	return count
}
