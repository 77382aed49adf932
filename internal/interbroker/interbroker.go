// Package interbroker says what each value of inter.broker.protocol.version
// means: which version of a request goes to another broker, and which form of
// a znode is written. Every sender and writer asks here.
//
// The setting is the operator's promise that no broker in the cluster is older
// than the release that it names. So a row holds only what that release
// understands, and brokers need not negotiate.
package interbroker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// These requests have one version from Kafka 2.8 to 3.9. So do the records of
// the two coordinators, and every znode but /feature and a delegation token's.
const (
	ControlledShutdown  = 3
	WriteTxnMarkers     = 1
	AlterReplicaLogDirs = 2
)

// VerifyPartitions is the first version of AddPartitionsToTxn that can ask
// without adding.
const VerifyPartitions = 4

// Protocol is one row of the table.
type Protocol struct {
	Name string // Kafka's: a release, and a step within it.

	// The versions of requests.
	LeaderAndISR, UpdateMetadata, StopReplica int16
	Fetch, ListOffsets, AlterPartition        int16
	// FeatureZnode is the version in /feature.
	FeatureZnode int

	traits Trait
}

// Trait is something that every broker does from some row on.
type Trait uint8

// The traits, oldest first.
const (
	// ControllerAllotsProducerIDs (KIP-730). Before, each broker takes its blocks from ZooKeeper.
	ControllerAllotsProducerIDs Trait = 1 << iota
	// OneMessageFormat (KIP-724). Before, message.format.version chooses what a leader writes.
	OneMessageFormat
	// LeaderRecovery (KIP-704) marks a leader that was elected from outside the ISR.
	LeaderRecovery
	// TokenRequesters (KIP-373) are in version 3 of a delegation token's znode. Before, only version 1 is read.
	TokenRequesters
	// Verification (KIP-890) lets a leader ask a coordinator about a transaction.
	// Before, the leader has to find out whether that one can be asked.
	Verification
)

const (
	ids      = ControllerAllotsProducerIDs
	format   = OneMessageFormat
	recovery = LeaderRecovery
	tokens   = TokenRequesters
	verify   = Verification
)

// table has a row for each of Kafka's steps, oldest first. Those that repeat the
// row above changed only KRaft.
var table = []Protocol{
	// Name, LeaderAndISR, UpdateMetadata, StopReplica, Fetch, ListOffsets, AlterPartition, FeatureZnode
	{"2.8-IV1", 5, 7, 3, 12, 6, 0, 1, 0},
	{"3.0-IV0", 5, 7, 3, 12, 6, 0, 1, ids},
	{"3.0-IV1", 5, 7, 3, 12, 7, 0, 1, ids | format},
	{"3.1-IV0", 5, 7, 3, 13, 7, 0, 1, ids | format},
	{"3.2-IV0", 6, 7, 3, 13, 7, 1, 1, ids | format | recovery},
	{"3.3-IV0", 6, 7, 3, 13, 7, 2, 2, ids | format | recovery | tokens},
	{"3.3-IV1", 6, 7, 3, 13, 7, 2, 2, ids | format | recovery | tokens},
	{"3.3-IV2", 6, 7, 3, 13, 7, 2, 2, ids | format | recovery | tokens},
	{"3.3-IV3", 6, 7, 3, 13, 7, 2, 2, ids | format | recovery | tokens},
	{"3.4-IV0", 7, 8, 4, 13, 7, 2, 2, ids | format | recovery | tokens},
	{"3.5-IV0", 7, 8, 4, 14, 8, 2, 2, ids | format | recovery | tokens},
	{"3.5-IV1", 7, 8, 4, 15, 8, 3, 2, ids | format | recovery | tokens},
	{"3.5-IV2", 7, 8, 4, 15, 8, 3, 2, ids | format | recovery | tokens},
	{"3.6-IV0", 7, 8, 4, 15, 8, 3, 2, ids | format | recovery | tokens | verify},
	{"3.6-IV1", 7, 8, 4, 15, 8, 3, 2, ids | format | recovery | tokens | verify},
	{"3.6-IV2", 7, 8, 4, 15, 8, 3, 2, ids | format | recovery | tokens | verify},
	{"3.7-IV0", 7, 8, 4, 15, 8, 3, 2, ids | format | recovery | tokens | verify},
	{"3.7-IV1", 7, 8, 4, 15, 8, 3, 2, ids | format | recovery | tokens | verify},
	{"3.7-IV2", 7, 8, 4, 15, 8, 3, 2, ids | format | recovery | tokens | verify},
	{"3.7-IV3", 7, 8, 4, 15, 8, 3, 2, ids | format | recovery | tokens | verify},
	{"3.7-IV4", 7, 8, 4, 16, 8, 3, 2, ids | format | recovery | tokens | verify},
	{"3.8-IV0", 7, 8, 4, 16, 8, 3, 2, ids | format | recovery | tokens | verify},
	{"3.9-IV0", 7, 8, 4, 17, 9, 3, 2, ids | format | recovery | tokens | verify},
}

// UpgradeStep is what to do about a cluster that is older than the table.
const UpgradeStep = "upgrade the Java brokers to Kafka 2.8 or later, and then roll them with inter.broker.protocol.version at 2.8 or later"

// Latest is Kafka 3.9's protocol, and the default.
func Latest() Protocol { return table[len(table)-1] }

// Parse reads a step, as in 3.5-IV1, or a release, as in 3.5 or 3.5.2, which
// stands for its last step.
func Parse(text string) (Protocol, bool) {
	if parts := strings.Split(text, "."); len(parts) > 2 {
		text = parts[0] + "." + parts[1]
	}
	for _, row := range slices.Backward(table) {
		if text == row.Name || text == row.Release() {
			return row, true
		}
	}
	return Protocol{}, false
}

// Release is the name without its step, as in 3.5.
func (p Protocol) Release() string {
	release, _, _ := strings.Cut(p.Name, "-")
	return release
}

// Before reports whether p is an older row than other.
func (p Protocol) Before(other Protocol) bool {
	return slices.Index(table, p) < slices.Index(table, other)
}

// Has reports whether every broker can be counted on for the trait.
func (p Protocol) Has(trait Trait) bool { return p.traits&trait != 0 }

// Served is a broker's answer to ApiVersions.
type Served []kmsg.ApiVersionsResponseApiKey

// Has reports whether the broker serves a request at a version.
func (s Served) Has(key kmsg.Key, version int16) bool {
	return slices.ContainsFunc(s, func(api kmsg.ApiVersionsResponseApiKey) bool {
		return api.ApiKey == int16(key) && api.MinVersion <= version && version <= api.MaxVersion
	})
}

func (s Served) understands(p Protocol) bool {
	return s.Has(kmsg.LeaderAndISR, p.LeaderAndISR) && s.Has(kmsg.UpdateMetadata, p.UpdateMetadata) && s.Has(kmsg.StopReplica, p.StopReplica) &&
		s.Has(kmsg.Fetch, p.Fetch) && s.Has(kmsg.ListOffsets, p.ListOffsets) && s.Has(kmsg.AlterPartition, p.AlterPartition) &&
		(!p.Has(ControllerAllotsProducerIDs) || s.Has(kmsg.AllocateProducerIDs, 0)) &&
		(!p.Has(Verification) || s.Has(kmsg.AddPartitionsToTxn, VerifyPartitions))
}

// Check returns an error, with the step to take, unless the broker understands
// all that is sent under p. It catches the file of an older broker that does not
// name a version, for there the default is that broker's own release.
func (s Served) Check(p Protocol) error {
	if s.understands(p) {
		return nil
	}
	for _, row := range slices.Backward(table) {
		if s.understands(row) {
			return fmt.Errorf("it does not understand inter.broker.protocol.version %s; set inter.broker.protocol.version=%s", p.Release(), row.Release())
		}
	}
	return fmt.Errorf("it is older than Kafka 2.8; %s", UpgradeStep)
}
