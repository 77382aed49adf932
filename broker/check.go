package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/member"
	"klamm/broker/internal/settings"
	"klamm/config"
	"klamm/internal/health"
	"klamm/internal/logging"
	"klamm/internal/preflight"
	"klamm/internal/security/authn"
	"klamm/kafka"
	"klamm/logstore"
	"klamm/zkstore"
)

// checkTimeout is how long a broker has to answer a check.
const checkTimeout = 10 * time.Second

// Check lists what speaks against running a broker with these settings, and the
// warnings from loading them, on these disks. It changes nothing. Unless it is
// to stay offline it also reads ZooKeeper and asks the brokers, as a start would.
func Check(ctx context.Context, static *config.Broker, warnings []config.Warning, disks logstore.Identity, offline bool) []preflight.Finding {
	var findings []preflight.Finding
	facts := preflight.Facts{Self: max(static.ID, disks.BrokerID), Settings: static}
	if err := member.CheckID(static, disks); err != nil {
		findings = append(findings, preflight.Errorf(preflight.Identity, "%v", err))
	} else if !offline {
		if findings, err = checkCluster(ctx, &facts, disks); err != nil {
			findings = append(findings, preflight.Errorf(preflight.ZooKeeper, "%v", err))
		}
	} else {
		findings = checkSecurityOffline(static)
	}
	return append(preflight.Settings(facts.Settings.Losses(), warnings), findings...)
}

func checkCluster(ctx context.Context, facts *preflight.Facts, disks logstore.Identity) ([]preflight.Finding, error) {
	logs, err := logging.New(io.Discard, facts.Settings.LogLevel)
	if err != nil {
		return nil, err
	}
	b := &broker{options: Options{Config: facts.Settings}, logging: logs, logger: zap.NewNop(), onlyLooking: true}
	b.self = kafka.Broker{ID: facts.Self, Endpoints: facts.Settings.AdvertisedListeners}
	store, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	defer context.AfterFunc(ctx, store.Close)()

	if err = member.CheckTree(store, facts.Settings, disks); err == nil {
		_, err = member.FindPredecessor(store, b.self, disks.BrokerID != kafka.NoBroker)
	}
	if err != nil {
		return []preflight.Finding{preflight.Errorf(preflight.Identity, "%v", err)}, nil
	}
	live := settings.NewLive(facts.Settings, facts.Self, b.logger, func(string) {})
	if err := live.Load(store); err != nil {
		return nil, err
	}
	facts.Settings = live.Broker()
	b.security, err = authn.Load(facts.Settings, b.logger)
	defer b.closeSecurity()
	if err != nil {
		return []preflight.Finding{preflight.Errorf(securityFinding, "%v", err)}, nil
	}
	// The brokers are asked first, so that the partitions are as fresh as can be.
	findings, err := b.lookAtBrokers(ctx, store, facts)
	if err != nil {
		return nil, err
	}
	damaged, err := lookAtPartitions(store, facts)
	if err != nil {
		return nil, err
	}
	return slices.Concat(findings, unparsable(damaged), facts.Judge()), nil
}

// securityFinding is about a listener's key stores or login modules.
const securityFinding = "security"

// checkSecurityOffline can only warn: what is missing may be a live setting.
func checkSecurityOffline(static *config.Broker) []preflight.Finding {
	listeners, err := authn.Load(static, zap.NewNop())
	if listeners.Close(); err != nil {
		return []preflight.Finding{preflight.Warningf(securityFinding, "%v; the start fails unless a live setting mends this", err)}
	}
	return nil
}

func unparsable(damaged []*zkstore.BadNodeError) (findings []preflight.Finding) {
	for _, bad := range damaged {
		findings = append(findings, preflight.Errorf(preflight.ZooKeeper, "%v; repair it with zookeeper-shell.sh", bad))
	}
	return findings
}

func (b *broker) lookAtBrokers(ctx context.Context, store *zkstore.Store, facts *preflight.Facts) ([]preflight.Finding, error) {
	live, damaged, err := store.Brokers()
	if err != nil {
		return nil, err
	}
	controller, err := store.Controller()
	if _, garbled := errors.AsType[*zkstore.BadNodeError](err); err != nil && !garbled {
		return nil, err
	}
	facts.Controller = controller.ID
	findings := unparsable(damaged)
	for _, answer := range b.askPeers(ctx, live, checkTimeout, (*interview).askVersions, (*interview).askProtocol) {
		facts.Brokers = append(facts.Brokers, answer.ID)
		if answer.err == nil {
			facts.Peers = append(facts.Peers, answer.Peer)
			continue
		}
		facts.Unreachable = append(facts.Unreachable, answer.ID)
		findings = append(findings, preflight.Warningf("brokers-unreachable", "broker %d: %v", answer.ID, answer.err))
	}
	return findings, nil
}

// lookAtPartitions reads ZooKeeper, which is ahead of any broker's metadata and
// hides no topic behind an ACL.
func lookAtPartitions(store *zkstore.Store, facts *preflight.Facts) (damaged []*zkstore.BadNodeError, err error) {
	names, namesErr := store.TopicNames()
	doomed, doomedErr := store.DeleteMarkers()
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(doomed, name) })
	topics, badTopics, topicsErr := store.Topics(names)
	overrides, badConfigs, configsErr := store.ConfigsOf(zkstore.EntityTopics, names)
	var ids []kafka.TopicPartition
	for _, topic := range topics {
		for partition := range topic.Partitions {
			ids = append(ids, kafka.TopicPartition{Topic: topic.Name, Partition: partition})
		}
	}
	states, badStates, statesErr := store.PartitionStates(ids)
	tiered, tieredErr := store.TieredTopics()
	facts.WithoutTiering, err = store.BrokersWithoutTiering()
	if err := cmp.Or(namesErr, doomedErr, topicsErr, configsErr, statesErr, tieredErr, err); err != nil {
		return nil, fmt.Errorf("reading the topics: %w", err)
	}

	facts.Topics = overrides
	for _, topic := range topics {
		if slices.Contains(tiered, topic.ID) {
			facts.TieredByKlamm = append(facts.TieredByKlamm, topic.Name)
		}
		inForce, _ := facts.Settings.StoredTopic(overrides[topic.Name])
		for partition, assignment := range topic.Partitions {
			p := health.Partition{
				TopicPartition: kafka.TopicPartition{Topic: topic.Name, Partition: partition}, Leader: kafka.NoBroker,
				Replicas: assignment.Replicas, Adding: assignment.Adding, ISR: assignment.Replicas, MinISR: int(inForce.MinInsyncReplicas),
			}
			if state, stored := states[p.TopicPartition]; stored {
				p.Leader, p.ISR = state.Leader, state.ISR
			}
			facts.Partitions = append(facts.Partitions, p)
		}
	}
	return slices.Concat(badTopics, badConfigs, slices.Collect(maps.Values(badStates))), nil
}
