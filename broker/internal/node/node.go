// Package node wires together the parts of a broker that start no goroutine and
// open no socket. Package broker puts loops and the network around a Node; the
// simulation puts a scheduler and a fake network around the same.
package node

import (
	"context"
	"errors"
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

// Node holds a broker's parts. They do nothing until something steps them.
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
	n.Admin = admin.New(admin.Parts{
		Self: self, Store: n.Member.Store, Settings: n.Settings, Cluster: n.Cluster, Random: options.Random,
		Authorizer: n.Authorizer, Quotas: n.Quotas, Credentials: n.Credentials, Listeners: options.Listeners,
	})
	return n, nil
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

// Step does the node's work in its ZooKeeper session, and is due again at a
// signal on Member.Wake or at the time returned. An error ends the broker.
func (n *Node) Step(now time.Time) (again time.Time, err error) {
	review, err := n.stepDisks(now)
	if err != nil {
		return time.Time{}, err
	}
	return wakeup.Earliest(n.Member.Step(now), review, n.sweepTokens(now)), nil
}

// Stepper is a step function that needs only time. It is due at a signal on
// Wake, or at the time that it returned unless that is zero.
type Stepper interface {
	Step(now time.Time) (again time.Time)
	Wake() <-chan struct{}
}

// Steppers are the parts that each need a loop of their own.
func (n *Node) Steppers() []Stepper {
	return append([]Stepper{n.Groups, n.Transactions, vigil{n}}, n.tierSteppers()...)
}
