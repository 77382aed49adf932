package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/member"
	"klamm/broker/internal/settings"
	"klamm/config"
	"klamm/internal/health"
	"klamm/internal/logcheck"
	"klamm/internal/preflight"
	"klamm/internal/security/authn"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/logstore"
	"klamm/zkstore"
)

// checkTimeout is how long a broker has to answer a check.
const checkTimeout = 10 * time.Second

// CheckOptions say which broker to check.
type CheckOptions struct {
	Config *config.Broker
	// Warnings, from loading Config, become findings.
	Warnings []config.Warning
	// Offline leaves out ZooKeeper and the other brokers.
	Offline bool
}

// Finding is one thing that an operator should know before a broker is started,
// restarted, or swapped between Kafka and Klamm.
type Finding struct {
	// Severity is "error" if that is not safe, and otherwise "warning".
	Severity string
	// Kind is a stable name for the cause, such as "identity" or "no-other-replica".
	Kind string
	// Message is for people, and its wording may change.
	Message string
}

// Check lists what speaks against running a broker with these settings. It reads
// whose the log directories are, but not the logs in them, and looks at the
// cluster with the credentials that a start would use. It changes nothing.
func Check(ctx context.Context, options CheckOptions) []Finding {
	var findings []Finding
	for _, found := range check(ctx, options) {
		findings = append(findings, Finding{Severity: string(found.Severity), Kind: string(found.Kind), Message: found.Message})
	}
	return findings
}

func check(ctx context.Context, options CheckOptions) (findings []preflight.Finding) {
	static := options.Config
	disks := logstore.Identity(logcheck.Identify(vfs.OS{}, static.LogDirs).Identity)
	facts := preflight.Facts{Self: max(static.ID, disks.BrokerID), Settings: static}
	if err := member.CheckID(static, disks); err != nil {
		findings = append(findings, preflight.Errorf(preflight.Identity, "%v", err))
	} else if options.Offline {
		findings = checkSecurityOffline(static)
	} else if findings, err = checkCluster(ctx, &facts, disks); err != nil {
		findings = append(findings, preflight.Errorf(preflight.ZooKeeper, "%v", err))
	}
	return append(preflight.Settings(facts.Settings.Losses(), options.Warnings), findings...)
}

// checkCluster fills in the facts, and replaces their settings with those in force.
func checkCluster(ctx context.Context, facts *preflight.Facts, disks logstore.Identity) ([]preflight.Finding, error) {
	logger := zap.NewNop()
	options := ensembleOptions(facts.Settings, logger)
	options.SkipChrootCreate = true
	ensemble, err := zkstore.NewEnsemble(facts.Settings.ZooKeeperConnect, options)
	if err != nil {
		return nil, err
	}
	store, err := firstSession(ctx, ensemble)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	defer context.AfterFunc(ctx, store.Close)()

	if err = member.CheckTree(store, facts.Settings, disks); err == nil {
		self := kafka.Broker{ID: facts.Self, Endpoints: facts.Settings.AdvertisedListeners}
		_, err = member.FindPredecessor(store, self, disks.BrokerID != kafka.NoBroker)
	}
	if err != nil {
		return []preflight.Finding{preflight.Errorf(preflight.Identity, "%v", err)}, nil
	}
	live := settings.NewLive(facts.Settings, facts.Self, logger, func(string) {})
	if err := live.Load(store); err != nil {
		return nil, err
	}
	facts.Settings = live.Broker()
	security, err := authn.Load(facts.Settings, logger)
	defer security.Close() //nolint:staticcheck // Beside an error, Load returns the listeners that it could load.
	if err != nil {
		return []preflight.Finding{preflight.Errorf(securityFinding, "%v", err)}, nil
	}
	// The brokers are asked first, so that the partitions are as fresh as can be.
	findings, err := lookAtBrokers(ctx, store, dialer{self: facts.Self, settings: facts.Settings, security: security}, facts)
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

func lookAtBrokers(ctx context.Context, store *zkstore.Store, peers dialer, facts *preflight.Facts) ([]preflight.Finding, error) {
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
	for _, answer := range peers.askPeers(ctx, live, checkTimeout, (*interview).askVersions, (*interview).askProtocol) {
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
