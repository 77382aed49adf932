package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"klamm/internal/interbroker"
	"klamm/internal/properties"
	"klamm/kafka"
)

// Broker holds the settings in force on one broker. It is never changed once
// built, nor are its slices and maps. docs/configuration.md explains each one.
type Broker struct {
	ID            kafka.BrokerID // NoBroker if it is to be read from disk or generated.
	MaxReservedID kafka.BrokerID
	Rack          string
	LogLevel      string

	ZooKeeperConnect           string
	ZooKeeperSessionTimeout    time.Duration
	ZooKeeperConnectionTimeout time.Duration
	// ZooKeeperSecurity holds zookeeper.set.acl and zookeeper.ssl.*, passwords too.
	// It has only those that were set, since $KAFKA_OPTS may give the rest.
	ZooKeeperSecurity map[string]string

	// An empty host is every interface in Listeners, and this machine's name in
	// AdvertisedListeners. Port 0 is a free port, and then the port that was bound.
	Listeners            []kafka.Endpoint
	AdvertisedListeners  []kafka.Endpoint
	InterBrokerListener  kafka.ListenerName
	ControlPlaneListener kafka.ListenerName // Empty if there is none.

	// Protocol is inter.broker.protocol.version, in a form for Klamm's own packages.
	// Describe gives it as text.
	Protocol interbroker.Protocol

	SocketRequestMaxBytes    int32
	SocketSendBufferBytes    int32 // -1 for the system's choice.
	SocketReceiveBufferBytes int32
	QueuedMaxRequestBytes    int64 // Not positive if unset.
	ConnectionsMaxIdle       time.Duration
	MaxConnections           int32
	MaxConnectionsPerIP      int32
	MaxConnectionsByHost     map[string]int32 // By name or address, as written.
	FetchMaxBytes            int32
	FetchSessionSlots        int32
	RequestTimeout           time.Duration

	AutoCreateTopics             bool
	DeleteTopicEnable            bool
	NumPartitions                int32
	DefaultReplicationFactor     int16
	AutoLeaderRebalance          bool
	LeaderImbalanceCheckInterval time.Duration
	LeaderImbalancePercentage    int32
	DemotedBrokers               []kafka.BrokerID
	ControllerSocketTimeout      time.Duration
	ControlledShutdown           bool
	ControlledShutdownMaxRetries int32
	ControlledShutdownBackoff    time.Duration

	RackAwareFetch                  bool
	ReplicaLagTimeMax               time.Duration
	ReplicaFetchWaitMax             time.Duration
	ReplicaFetchMinBytes            int32
	ReplicaFetchMaxBytes            int32
	ReplicaFetchResponseMaxBytes    int32
	ReplicaFetchBackoff             time.Duration
	ReplicaSocketTimeout            time.Duration
	HighWatermarkCheckpointInterval time.Duration
	// Rates are in bytes a second. The largest int64 is no limit.
	LeaderThrottledRate   int64
	FollowerThrottledRate int64
	LogDirMoveRate        int64

	LogDirs                           []string // Absolute, clean and distinct.
	LogDirReservedBytes               int64
	RecoveryThreadsPerDir             int32
	RetentionCheckInterval            time.Duration
	RecoveryPointCheckpointInterval   time.Duration
	StartOffsetCheckpointInterval     time.Duration
	ProducerIDExpiration              time.Duration
	ProducerIDExpirationCheckInterval time.Duration
	CleanerEnable                     bool
	CleanerBackoff                    time.Duration
	CleanerDedupeBufferBytes          int64
	CleanerMaxBytesPerSecond          float64 // The largest float64 is no limit.

	Security     Security
	Groups       Groups
	Transactions Transactions

	Authorization Authorization
	Quotas        Quotas
	HTTP          HTTP
	Tiering       Tiering

	// DefaultTopic is in force for a topic without overrides.
	DefaultTopic *Topic

	layers        layers
	values        values
	topicDefaults values
}

// layer holds the settings that one source gives.
type layer map[string]value

// mirror gives one of two names for a setting the other's value, if it has none.
func (l layer) mirror(from, to string) {
	v, fromSet := l[from]
	if _, toSet := l[to]; fromSet && !toSet {
		l[to] = v
	}
}

// layers are the sources of a broker's settings, the strongest first.
type layers struct {
	thisBroker, clusterDefault, static layer
	// What ZooKeeper holds for the first two, whether in force or not.
	storedForBroker, storedForCluster map[string]string
}

func (l layers) flatten() values {
	flat := brokerTable.defaults()
	for _, layer := range []layer{l.static, l.clusterDefault, l.thisBroker} {
		maps.Copy(flat, layer)
	}
	// As in Kafka, a live setting in milliseconds hides the file's in other units.
	for _, s := range fallbackSettings.settings {
		_, forCluster := l.clusterDefault[s.standsFor]
		if _, forBroker := l.thisBroker[s.standsFor]; forBroker || forCluster {
			flat[s.name] = s.defaultValue()
		}
	}
	return flat
}

// build turns valid values into a Broker, and lists the conflicts between them.
func build(l layers) (*Broker, []problem) {
	b := &Broker{layers: l, values: l.flatten()}
	return b, slices.Concat(
		b.readIdentity(), b.readProtocol(), b.readListeners(), b.readNetwork(), b.readCluster(), b.readStorage(), b.readGroups(),
		b.readSecurity(), b.readTransactions(), b.readAuthorization(), b.readQuotas(), b.readHTTP(),
		b.readZooKeeperSecurity(), b.readTiering(), b.readTopicDefaults())
}

func (b *Broker) readIdentity() (problems []problem) {
	get := b.values.get
	b.ID = kafka.BrokerID(get("broker.id").integer)
	generateID := get("broker.id.generation.enable").boolean()
	b.MaxReservedID = kafka.BrokerID(get("reserved.broker.max.id").integer)
	b.Rack = get("broker.rack").text
	b.LogLevel = get("klamm.log.level").text
	b.ZooKeeperConnect = strings.Join(get("zookeeper.connect").list(), ",")
	b.ZooKeeperSessionTimeout = get("zookeeper.session.timeout.ms").millis()
	b.ZooKeeperConnectionTimeout = cmp.Or(get("zookeeper.connection.timeout.ms").millis(), b.ZooKeeperSessionTimeout)

	switch {
	case get("node.id") != get("broker.id"):
		problems = append(problems, problemf("node.id", "it must equal broker.id, which is %d", b.ID).with("broker.id"))
	case generateID && b.ID > b.MaxReservedID:
		problems = append(problems, problemf("broker.id",
			"%d lies among the generated ids; raise reserved.broker.max.id, or set broker.id.generation.enable=false",
			b.ID).with("reserved.broker.max.id", "broker.id.generation.enable"))
	case !generateID && b.ID == kafka.NoBroker:
		problems = append(problems, problemf("broker.id", "it must be set, since broker.id.generation.enable is false"))
	}
	return problems
}

func (b *Broker) readNetwork() (problems []problem) {
	get := b.values.get
	b.SocketRequestMaxBytes = get("socket.request.max.bytes").int32()
	b.SocketSendBufferBytes = get("socket.send.buffer.bytes").int32()
	b.SocketReceiveBufferBytes = get("socket.receive.buffer.bytes").int32()
	b.QueuedMaxRequestBytes = get("queued.max.request.bytes").integer
	b.ConnectionsMaxIdle = get("connections.max.idle.ms").millis()
	b.MaxConnections = get("max.connections").int32()
	b.MaxConnectionsPerIP = get("max.connections.per.ip").int32()
	b.MaxConnectionsByHost, _ = parseHostLimits(get("max.connections.per.ip.overrides"))
	b.FetchMaxBytes = get("fetch.max.bytes").int32()
	b.FetchSessionSlots = get("max.incremental.fetch.session.cache.slots").int32()
	b.RequestTimeout = get("request.timeout.ms").millis()

	if b.QueuedMaxRequestBytes > 0 && b.QueuedMaxRequestBytes < int64(b.SocketRequestMaxBytes) {
		problems = append(problems, problemf("queued.max.request.bytes",
			"it must be at least socket.request.max.bytes, which is %d", b.SocketRequestMaxBytes).with("socket.request.max.bytes"))
	}
	if b.MaxConnectionsPerIP == 0 && len(b.MaxConnectionsByHost) == 0 {
		problems = append(problems, problemf("max.connections.per.ip",
			"0 shuts everyone out unless max.connections.per.ip.overrides is set").with("max.connections.per.ip.overrides"))
	}
	return problems
}

func parseHostLimits(v value) (map[string]int32, bool) {
	limits := map[string]int32{}
	for _, item := range v.list() {
		colon := strings.LastIndexByte(item, ':') // The host may be an IPv6 address.
		limit, err := strconv.ParseUint(strings.TrimSpace(item[colon+1:]), 10, 31)
		if colon < 1 || err != nil {
			return nil, false
		}
		limits[strings.Trim(item[:colon], " []")] = int32(limit)
	}
	return limits, true
}

func parseBrokerIDs(v value) (ids []kafka.BrokerID, ok bool) {
	for _, item := range v.list() {
		id, err := strconv.ParseUint(item, 10, 31)
		if err != nil {
			return nil, false
		}
		ids = append(ids, kafka.BrokerID(id))
	}
	return ids, true
}

func (b *Broker) readCluster() (problems []problem) {
	get := b.values.get
	b.AutoCreateTopics = get("auto.create.topics.enable").boolean()
	b.DeleteTopicEnable = get("delete.topic.enable").boolean()
	b.NumPartitions = get("num.partitions").int32()
	b.DefaultReplicationFactor = int16(get("default.replication.factor").integer)
	b.AutoLeaderRebalance = get("auto.leader.rebalance.enable").boolean()
	b.LeaderImbalanceCheckInterval = get("leader.imbalance.check.interval.seconds").duration(time.Second)
	b.LeaderImbalancePercentage = get("leader.imbalance.per.broker.percentage").int32()
	b.DemotedBrokers, _ = parseBrokerIDs(get("klamm.demoted.brokers"))
	b.ControllerSocketTimeout = get("controller.socket.timeout.ms").millis()
	b.ControlledShutdown = get("controlled.shutdown.enable").boolean()
	b.ControlledShutdownMaxRetries = get("controlled.shutdown.max.retries").int32()
	b.ControlledShutdownBackoff = get("controlled.shutdown.retry.backoff.ms").millis()

	b.RackAwareFetch = get("replica.selector.class").text == rackAwareSelector
	b.ReplicaLagTimeMax = get("replica.lag.time.max.ms").millis()
	b.ReplicaFetchWaitMax = get("replica.fetch.wait.max.ms").millis()
	b.ReplicaFetchMinBytes = get("replica.fetch.min.bytes").int32()
	b.ReplicaFetchMaxBytes = get("replica.fetch.max.bytes").int32()
	b.ReplicaFetchResponseMaxBytes = get("replica.fetch.response.max.bytes").int32()
	b.ReplicaFetchBackoff = get("replica.fetch.backoff.ms").millis()
	b.ReplicaSocketTimeout = get("replica.socket.timeout.ms").millis()
	b.HighWatermarkCheckpointInterval = get("replica.high.watermark.checkpoint.interval.ms").millis()
	b.LeaderThrottledRate = get("leader.replication.throttled.rate").integer
	b.FollowerThrottledRate = get("follower.replication.throttled.rate").integer
	b.LogDirMoveRate = get("replica.alter.log.dirs.io.max.bytes.per.second").integer

	// Else an idle follower would time out, or leave the ISR, while its fetch waits.
	for _, name := range []string{"replica.socket.timeout.ms", "replica.lag.time.max.ms"} {
		if get(name).millis() < b.ReplicaFetchWaitMax {
			problems = append(problems, problemf(name, "it must be at least replica.fetch.wait.max.ms, which is %d",
				b.ReplicaFetchWaitMax.Milliseconds()).with("replica.fetch.wait.max.ms"))
		}
	}
	return problems
}

func (b *Broker) readStorage() (problems []problem) {
	get := b.values.get
	b.LogDirReservedBytes = get("klamm.log.dir.reserved.bytes").integer
	b.RecoveryThreadsPerDir = get("num.recovery.threads.per.data.dir").int32()
	b.RetentionCheckInterval = get("log.retention.check.interval.ms").millis()
	b.RecoveryPointCheckpointInterval = get("log.flush.offset.checkpoint.interval.ms").millis()
	b.StartOffsetCheckpointInterval = get("log.flush.start.offset.checkpoint.interval.ms").millis()
	b.ProducerIDExpiration = get("producer.id.expiration.ms").millis()
	b.ProducerIDExpirationCheckInterval = get("producer.id.expiration.check.interval.ms").millis()
	b.CleanerEnable = get("log.cleaner.enable").boolean()
	b.CleanerBackoff = get("log.cleaner.backoff.ms").millis()
	b.CleanerDedupeBufferBytes = get("log.cleaner.dedupe.buffer.size").integer
	b.CleanerMaxBytesPerSecond = get("log.cleaner.io.max.bytes.per.second").real

	name := "log.dirs"
	if get(name).null {
		name = "log.dir"
	}
	if len(get(name).list()) == 0 {
		problems = append(problems, problemf(name, "it must name at least one directory"))
	}
	for _, written := range get(name).list() {
		dir, err := filepath.Abs(written)
		if err != nil {
			problems = append(problems, problemf(name, "%s: %v", properties.Quote(written), err))
		} else if slices.Contains(b.LogDirs, dir) {
			problems = append(problems, problemf(name, "%s is named twice", properties.Quote(dir)))
		}
		b.LogDirs = append(b.LogDirs, dir)
	}
	return problems
}
