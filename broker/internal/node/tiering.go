package node

import (
	"klamm/broker/internal/replica"
	"klamm/broker/internal/tier"
)

// openTier returns nil if tiered storage is off.
func (n *Node) openTier() (replica.Archive, error) {
	if n.options.Objects == nil {
		return nil, nil
	}
	n.Tier = tier.New(tier.Options{
		Self: n.options.Identity.BrokerID, ClusterID: n.options.Identity.ClusterID,
		Objects: n.options.Objects, Spawn: n.options.Spawn, ZooKeeper: n.Member.Store,
		Hosted:  func() []*replica.Partition { return n.Replicas.Hosted() },
		Cluster: n.Cluster, Config: n.Settings.Broker,
		Logger: n.options.Logging.Logger("tier"), Now: n.options.Now, Random: n.options.Random,
	})
	return n.Tier, n.Member.Keep(n.Tier)
}

func (n *Node) tierSteppers() []Stepper {
	if n.Tier == nil {
		return nil
	}
	return []Stepper{n.Tier, n.Tier.Downloads()}
}

func (n *Node) tellTier() {
	if n.Tier != nil {
		n.Tier.Changed()
	}
}
