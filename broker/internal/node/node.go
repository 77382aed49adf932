// Package node wires together the parts of a broker that start no goroutine and
// open no socket. Package broker puts loops and the network around a Node; the
// simulation puts a scheduler and a fake network around the same.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"klamm/broker/internal/admin"
	"klamm/broker/internal/api"
	"klamm/broker/internal/auth"
	"klamm/broker/internal/coordinator"
	"klamm/broker/internal/credential"
	"klamm/broker/internal/group"
	"klamm/broker/internal/member"
	"klamm/broker/internal/metadata"
	"klamm/broker/internal/peer"
	"klamm/broker/internal/quota"
	"klamm/broker/internal/replica"
	"klamm/broker/internal/settings"
	"klamm/broker/internal/tier"
	"klamm/broker/internal/tier/objects"
	"klamm/broker/internal/txn"
	"klamm/config"
	"klamm/controller"
	"klamm/internal/logging"
	"klamm/internal/security/authn"
	"klamm/internal/wakeup"
	"klamm/kafka"
	"klamm/logstore"
	"klamm/zkstore"
)

// Options are a node's surroundings.
type Options struct {
	Config  *config.Broker
	Logging *logging.Logs
	// Dirs are the locked log directories. Open takes them over.
	Dirs *logstore.Dirs
	// Identity is what member.Identify settled, in the session Store.
	Identity logstore.Identity
	Store    *zkstore.Store
	Now      func() time.Time
	// Random must be safe for concurrent use, if the node is used concurrently.
	Random io.Reader
	// Listeners may be nil if all are PLAINTEXT.
	Listeners *authn.Listeners
	// RecoveryThreads is how many logs are loaded at once.
	RecoveryThreads int
	// DriveFetcher is replica.Options.DriveFetcher.
	DriveFetcher func(leader kafka.BrokerID, fetcher *replica.Fetcher)
	// DriveCourier is txn.Options.Drive.
	DriveCourier func(to kafka.BrokerID, courier peer.Caller)
	// Objects is nil if tiered storage is off. Spawn is tier.Options.Spawn.
	Objects objects.Store
	Spawn   func(work func(context.Context))
}

// Controller is what a node needs of its candidate for controller.
type Controller interface {
	api.Controller
	TopicConfigChanged(topic string)
}

// Node is a broker at rest.
type Node struct {
	Settings     *settings.Live
	Authorizer   *auth.Authorizer // Nil without ACLs.
	Quotas       *quota.Quotas
	Credentials  credential.All
	Member       *member.Member
	Logs         *logstore.Store
	Cluster      *metadata.Cache
	Replicas     *replica.Manager
	Admin        *admin.Admin
	Groups       *coordinator.Host[*group.Partition]
	Transactions *txn.Coordinator
	Tier         *tier.Manager // Nil if tiered storage is off.

	options    Options
	controller Controller // Nil until Serve.
	features   member.Features
	disks      diskWatch
	sweepAt    time.Time // Of expired delegation tokens.
}

// Open reads the settings from ZooKeeper and loads the logs under them.
func Open(ctx context.Context, options Options) (*Node, error) {
	n := &Node{options: options, Cluster: metadata.NewCache()}
	self, loggers := options.Identity.BrokerID, options.Logging
	n.Settings = settings.NewLive(options.Config, self, loggers.Logger("settings"), n.settingsChanged)
	n.Member = member.New(options.Now(), options.Store, options.Identity.ClusterID, n.Settings, n.Cluster, loggers.Logger("zookeeper"))
	var seed [32]byte
	_, err := io.ReadFull(options.Random, seed[:])
	archive, tierErr := n.openTier()
	if err = errors.Join(err, tierErr, n.Member.Keep(n.Settings), n.Member.Keep(&n.features), n.Settings.Broker().CheckGuards(), n.loadAccess(), n.loadCredentials()); err != nil {
		return nil, errors.Join(err, options.Dirs.Unlock())
	}
	if n.Logs, err = options.Dirs.Open(ctx, n.logOptions()); err != nil {
		return nil, err
	}
	n.Replicas = replica.NewManager(replica.Options{
		Self:         self,
		Logs:         n.Logs,
		Cluster:      n.Cluster,
		Logger:       loggers.Logger("replica"),
		Config:       n.Settings.Broker,
		BrokerEpoch:  n.Member.Epoch,
		Random:       rand.New(rand.NewChaCha8(seed)),
		DriveFetcher: options.DriveFetcher,
		RolesChanged: n.rolesChanged,
		Archive:      archive,
		Ailing:       n.reviewSoon,
	})
	n.openCoordinators()
	n.Admin = admin.New(&admin.Admin{
		Self: self, Store: n.Member.Store, Settings: n.Settings, Cluster: n.Cluster, Random: options.Random,
		Authorizer: n.Authorizer, Quotas: n.Quotas, Credentials: n.Credentials, Listeners: options.Listeners,
	})
	return n, nil
}

// loadAccess reads the ACLs and quotas. Nothing listens until it has.
func (n *Node) loadAccess() error {
	n.Quotas = quota.New(n.options.Config.Quotas, n.options.Logging.Logger("quota"))
	n.Authorizer = auth.New(n.options.Config.Authorization, n.options.Logging.Logger("authorizer"))
	if n.Authorizer != nil {
		if err := n.Member.KeepGuard(n.Authorizer); err != nil {
			return fmt.Errorf("reading the ACLs: %w", err)
		}
	}
	return n.Member.Keep(n.Quotas)
}

// Register joins the cluster. Any doubt about the logs is made known first, and
// is forgotten only then, so that no crash in between can hide it.
func (n *Node) Register(now time.Time, self kafka.Broker) error {
	if doubt := n.Logs.Doubt(); doubt != nil {
		if err := n.Member.DeclareLoss(self.ID, doubt); err != nil {
			return err
		}
	}
	n.Logs.Vouch()
	return n.Member.Register(now, self)
}

// ControllerOptions are those for this broker's candidate for controller.
func (n *Node) ControllerOptions() controller.Options {
	return controller.Options{
		ID:     n.options.Identity.BrokerID,
		Logger: n.options.Logging.Logger("controller"),
		Random: n.options.Random,
		Settings: func() controller.Settings {
			broker := n.Settings.Broker()
			return controller.Settings{
				Listener:                  cmp.Or(broker.ControlPlaneListener, broker.InterBrokerListener),
				UncleanLeaderElection:     broker.DefaultTopic.UncleanLeaderElection,
				DeleteTopicEnable:         broker.DeleteTopicEnable,
				AutoLeaderRebalance:       broker.AutoLeaderRebalance,
				LeaderImbalanceCheck:      broker.LeaderImbalanceCheckInterval,
				LeaderImbalancePercentage: int(broker.LeaderImbalancePercentage),
				DemotedBrokers:            broker.DemotedBrokers,
				Protocol:                  broker.Protocol,
			}
		},
		KnownTopicID: n.knownTopicID,
	}
}

func (n *Node) knownTopicID(name string) kafka.TopicID {
	if topic := n.Cluster.Current().Topic(name); topic != nil && !topic.ID.IsZero() {
		return topic.ID
	}
	for _, log := range n.Logs.Logs() {
		if log.Partition().Topic == name && !log.TopicID().IsZero() {
			return log.TopicID()
		}
	}
	return kafka.TopicID{}
}

// Serve completes the node with the parts that need a loop or the network, and
// returns the handler of its requests.
func (n *Node) Serve(candidate Controller, producerIDs api.ProducerIDs) *api.Server {
	n.controller = candidate
	return api.NewServer(api.Parts{
		Self:      n.options.Identity.BrokerID,
		ClusterID: n.options.Identity.ClusterID,
		Config:    n.Settings.Broker,
		Gate: &api.Gate{
			Authorizer: n.Authorizer, Quotas: n.Quotas,
			Audit: n.options.Logging.Logger("authorizer"), Requests: n.options.Logging.Logger("request"),
		},
		Listeners:    n.options.Listeners,
		Credentials:  n.Credentials,
		Cluster:      n.Cluster,
		Replicas:     n.Replicas,
		Logs:         n.Logs,
		Logging:      n.options.Logging,
		Controller:   candidate,
		Admin:        n.Admin,
		Groups:       n.Groups,
		Transactions: n.Transactions,
		ProducerIDs:  producerIDs,

		FeaturesEpoch: n.features.Epoch,
	})
}

func (n *Node) settingsChanged(topic string) {
	if topic == "" {
		n.reloadListeners()
	}
	if n.controller == nil {
		return // The first load: the parts are yet to be built from it.
	}
	if topic == "" {
		n.Logs.Retune(tuningOf(n.Settings.Broker()))
	}
	n.Logs.Reconfigure(topic)
	n.Replicas.Reconfigured(n.options.Now(), topic)
	n.tellTier()
	n.controller.TopicConfigChanged(topic)
}

// Step does the node's work in its ZooKeeper session, and is due again at a
// signal on Member.Wake or at the time returned. An error ends the broker.
func (n *Node) Step(now time.Time) (again time.Time, err error) {
	review, err := n.stepDisks(now)
	if err != nil {
		return time.Time{}, err
	}
	return wakeup.Earliest(wakeup.Earliest(n.Member.Step(now), review), n.sweepTokens(now)), nil
}
