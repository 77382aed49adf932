package config

import "time"

// Transactions holds the settings of the transaction coordinator.
type Transactions struct {
	MaxTimeout           time.Duration // The longest that a producer may ask for.
	TimeoutCheckInterval time.Duration
	IDExpiry             time.Duration // After which an idle transactional id is forgotten.
	ExpiryCheckInterval  time.Duration
	VerifyPartitions     bool          // A leader asks the coordinator before a transaction's first write.
	Topic                InternalTopic // __transaction_state.
}

var transactionSettings = section{title: "Transactions", settings: []setting{
	{name: "transaction.max.timeout.ms", kind: intKind, initial: "900000", valid: atLeast(1),
		help: "The longest transaction.timeout.ms that a producer may ask for."},
	{name: "transaction.abort.timed.out.transaction.cleanup.interval.ms", kind: intKind, initial: "10000", valid: atLeast(1),
		help: "How often the coordinator looks for transactions that have timed out."},
	{name: "transactional.id.expiration.ms", kind: intKind, initial: "604800000", valid: atLeast(1),
		help: "How long an unused transactional id is remembered."},
	{name: "transaction.remove.expired.transaction.cleanup.interval.ms", kind: intKind, initial: "3600000", valid: atLeast(1),
		help: "How often the coordinator looks for such ids."},
	{name: "transaction.partition.verification.enable", kind: booleanKind, initial: "true", live: true,
		help: "Whether a leader asks the coordinator before it takes a transaction's first records."},
	{name: "transaction.state.log.num.partitions", kind: intKind, initial: "50", valid: atLeast(1),
		help: "The partitions that __transaction_state is created with."},
	{name: "transaction.state.log.replication.factor", kind: shortKind, initial: "3", valid: atLeast(1),
		help: "Its replicas. Transactions cannot be used until this many brokers are live."},
	{name: "transaction.state.log.min.isr", kind: intKind, initial: "2", valid: atLeast(1),
		help: "Its min.insync.replicas."},
	{name: "transaction.state.log.segment.bytes", kind: intKind, initial: "104857600", valid: atLeast(14),
		help: "Its segment.bytes."},
}}

func (b *Broker) readTransactions() []problem {
	get := b.values.get
	b.Transactions = Transactions{
		MaxTimeout:           get("transaction.max.timeout.ms").millis(),
		TimeoutCheckInterval: get("transaction.abort.timed.out.transaction.cleanup.interval.ms").millis(),
		IDExpiry:             get("transactional.id.expiration.ms").millis(),
		ExpiryCheckInterval:  get("transaction.remove.expired.transaction.cleanup.interval.ms").millis(),
		VerifyPartitions:     get("transaction.partition.verification.enable").boolean(),
		Topic: InternalTopic{
			Partitions:        get("transaction.state.log.num.partitions").int32(),
			ReplicationFactor: int16(get("transaction.state.log.replication.factor").integer),
			Overrides: map[string]string{
				"cleanup.policy":                 "compact",
				"compression.type":               "uncompressed",
				"min.insync.replicas":            get("transaction.state.log.min.isr").text,
				"segment.bytes":                  get("transaction.state.log.segment.bytes").text,
				"unclean.leader.election.enable": "false",
			},
		},
	}
	return nil
}
