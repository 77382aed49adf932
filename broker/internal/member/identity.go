package member

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"klamm/config"
	"klamm/kafka"
	"klamm/logstore"
	"klamm/zkstore"
)

// Identify settles which cluster this broker belongs to and under which id. It
// refuses when its settings, its disks and ZooKeeper disagree, and then has
// written nothing to the disks.
func Identify(store *zkstore.Store, settings *config.Broker, disks logstore.Identity, random io.Reader) (logstore.Identity, error) {
	if err := CheckID(settings, disks); err != nil {
		return logstore.Identity{}, err
	}
	if err := CheckTree(store, settings, disks); err != nil {
		return logstore.Identity{}, err
	}
	clusterID, err := joinCluster(store, disks.ClusterID, random)
	if err != nil {
		return logstore.Identity{}, err
	}
	if err := store.CreateBasePaths(); err != nil {
		return logstore.Identity{}, err
	}
	id := max(settings.ID, disks.BrokerID) // They are equal, or one is NoBroker.
	if id == kafka.NoBroker {
		id, err = store.GenerateBrokerID(settings.MaxReservedID)
	}
	return logstore.Identity{ClusterID: clusterID, BrokerID: id}, err
}

// CheckID refuses disks that belong to another broker.
func CheckID(settings *config.Broker, disks logstore.Identity) error {
	if disks.BrokerID == kafka.NoBroker || settings.ID == kafka.NoBroker || disks.BrokerID == settings.ID {
		return nil
	}
	return fmt.Errorf("broker.id is %d, but the log directories %q belong to broker %d (see their meta.properties); correct broker.id or log.dirs",
		settings.ID, settings.LogDirs, disks.BrokerID)
}

// CheckTree refuses a tree that this broker must not join. It only reads.
func CheckTree(store *zkstore.Store, settings *config.Broker, disks logstore.Identity) error {
	switch claimed, err := store.ClaimedByKRaft(); {
	case err != nil:
		return err
	case claimed:
		return fmt.Errorf("the cluster at %q is migrating to KRaft, or has migrated, and Klamm runs only with ZooKeeper; "+
			"finish the migration with Java brokers, or revert it as Kafka's manual says, which includes deleting /migration and /controller",
			settings.ZooKeeperConnect)
	case disks.ClusterID == "":
		return nil
	}
	return checkCluster(store, settings, disks.ClusterID)
}

func joinCluster(store *zkstore.Store, onDisks string, random io.Reader) (string, error) {
	if onDisks != "" {
		return onDisks, nil
	}
	proposed, err := kafka.NewTopicID(random) // A cluster id has the same form.
	if err != nil {
		return "", err
	}
	return store.CreateClusterID(proposed.String())
}

// checkCluster refuses a tree that is not the one that the disks were written
// under. An empty tree is refused too: it would know none of their topics.
func checkCluster(store *zkstore.Store, settings *config.Broker, onDisks string) error {
	found, err := store.ClusterID()
	switch {
	case errors.Is(err, zkstore.ErrNoNode):
		found = "no cluster"
	case err != nil || found == onDisks:
		return err
	default:
		found = "cluster " + found
	}
	return fmt.Errorf("the log directories %q belong to cluster %s, but ZooKeeper at %q holds %s; "+
		"check zookeeper.connect and its chroot, or restore ZooKeeper's data. The logs have not been touched",
		settings.LogDirs, onDisks, settings.ZooKeeperConnect, found)
}

// FindPredecessor reports whether this broker's id is still registered by a
// session that it held before a crash, and that ZooKeeper will soon expire. It
// returns an error if another broker has the id, or advertises the same address.
// usedDisks says that the disks carry the id, and so that no running broker can.
func FindPredecessor(store *zkstore.Store, self kafka.Broker, usedDisks bool) (lingers bool, err error) {
	live, _, err := store.Brokers()
	if err != nil {
		return false, err
	}
	for _, other := range live {
		shared := slices.IndexFunc(other.Endpoints, func(theirs kafka.Endpoint) bool {
			return slices.ContainsFunc(self.Endpoints, func(ours kafka.Endpoint) bool { return ours.Address() == theirs.Address() })
		})
		switch {
		case other.ID == self.ID && (usedDisks || shared >= 0):
			lingers = true
		case other.ID == self.ID:
			return false, IDTaken(other)
		case shared >= 0:
			return false, fmt.Errorf("broker %d already advertises %s; give this broker its own advertised.listeners",
				other.ID, other.Endpoints[shared].Address())
		}
	}
	return lingers, nil
}

// IDTaken is the refusal to start under the id of a live broker.
func IDTaken(holder zkstore.Registration) error {
	return fmt.Errorf("broker id %d is taken by the live broker at %v; stop that one, or give this one another broker.id",
		holder.ID, holder.Endpoints)
}
