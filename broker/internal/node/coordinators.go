package node

import (
	"klamm/broker/internal/coordinator"
	"klamm/broker/internal/group"
	"klamm/broker/internal/txn"
	"klamm/internal/record"
	"klamm/kafka"
)

func (n *Node) openCoordinators() {
	logger, settings := n.options.Logging.Logger("group"), &n.options.Config.Groups
	n.Groups = coordinator.NewHost(coordinator.Options[*group.Partition]{
		Topic: kafka.OffsetsTopic, Replicas: n.Replicas, Cluster: n.Cluster, Logger: logger, Codec: record.Codec(settings.Codec),
		NewMachine: func(shard coordinator.Shard) *group.Partition {
			return group.NewPartition(shard, group.Options{Settings: settings, Logger: logger, Random: n.options.Random})
		},
	})
	n.Transactions = txn.New(txn.Options{
		Self: n.options.Identity.BrokerID, Replicas: n.Replicas, Cluster: n.Cluster,
		Logger: n.options.Logging.Logger("transaction"), Config: n.Settings.Broker, Drive: n.options.DriveCourier,
	})
}

func (n *Node) rolesChanged() {
	n.Groups.RolesChanged()
	n.Transactions.RolesChanged()
	n.tellTier()
}
