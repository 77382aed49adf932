package protocol_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// known is a row of the table in docs/migrating.md, named by its case, and a
// pattern for the differences that the row explains.
type known struct {
	row     string
	pattern *regexp.Regexp
}

func row(name string, patterns ...string) known {
	return known{name, regexp.MustCompile("(?s)" + strings.Join(patterns, "|"))}
}

// neverAnswered are the requests on which Kafka fails without a reply, or waits
// out their timeout. It is given only a moment for these.
var neverAnswered = regexp.MustCompile(`^(` + strings.Join([]string{
	`Produce v\d+ \(Partitions.Records=null`,
	`JoinGroup v\d \((request.Protocols=doubled|Protocols.Metadata="opaque")`,
	`CreateTopics v\d \(ReplicaAssignment.Replicas=empty`,
	`AlterConfigs v\d \(request.Resources=doubled`,
	`DescribeUserSCRAMCredentials v0 \(request.Users=null\) denied`,
	`OffsetFetch v\d \(request.Groups=empty`,
	`AddPartitionsToTxn v\d \(request.Transactions=empty`,
	`WriteTxnMarkers v\d \((Topics.Partitions|Markers.Topics)=doubled`,
}, "|") + `)`)

var knownDifferences = []known{
	row("Envelope, ConsumerGroupHeartbeat and ConsumerGroupDescribe", `^ApiVersions .* ApiKeys\[(58|68|69)\]: .* / null$`),
	row("Error messages, and the documentation of settings", `[ .](ErrorMessage|Documentation): `),
	row("CreateTopics with an empty list of replicas, or a negative broker id",
		`^CreateTopics v7 \(assigned-to-(nobody|a-negative-id)\) .*ErrorCode: 7 / 39`),
	row("A request on which Kafka's own code fails", `ErrorCode: -1 / `, neverAnswered.String()+`.* reply: silent / error`,
		`^Fetch v1[2-4] \(ReplicaState.* hung up / error 0`, `^\w+ACLs .*=0\)( denied)? reply: hung up / error`),
	row("A request names the same thing twice", `=doubled\) .*'\]\S*: (null / .*|.* / null)$`, `^AlterClientQuotas .*Entity=doubled`,
		`^Produce .*=doubled\) .*BaseOffset`),
	row("A request names a topic with no partitions", `(Partitions|PartitionStates|Markers.Topics)=empty\) .*: null / \{`, `^OffsetFetch .*Topics=doubled\) .*: null / \{`),
	row("Other fields beside an error code",
		`^Fetch .*AbortedTransactions: \[\] / null`, `^Produce .*LogStartOffset: 0 / -1`, `^Produce .*ErrorRecords`),
	row("DeleteTopics with neither a name nor an id", `^DeleteTopics v6 \(Topics.Topic=null\) .*ErrorCode: 29 / 100`),
	row("ElectLeaders for all partitions, of which one has never had a leader", `^ElectLeaders .*Topics=null\) Topics\[assigned-to-a-stranger\]: null / `),
	row("AlterPartition with an ISR that lacks the leader or repeats a broker", `^AlterPartition v\d \(\w*\.?New(Epoch)?ISR.*ErrorCode: \d+ / 42`),
	row("A SCRAM credential with an empty salt", `^AlterUserSCRAMCredentials .*Salt=""\) .*ErrorCode: 0 / 93`),
	row("A quota of 0 or less", `^AlterClientQuotas .*Ops.Value=(0|-1)\) .*ErrorCode: 0 / 42`),
	row("Metadata for a topic id before v12, or for neither a name nor an id", `^Metadata v1[01] \((by id, too early|Topics.TopicID=|Topics.Topic=null)`),
	row("Produce v0 to v2 with no whole message", `^Produce v[0-2] \((no message|Partitions.Records="(garbage)?")\) .*ErrorCode: 0 / 87`),
	row("FindCoordinator for a share group", `^FindCoordinator v6 \(request.CoordinatorType=2\) .*ErrorCode: 15 / 42`),
	row("JoinGroup with an empty instance id", `^JoinGroup .*InstanceID=""\) ErrorCode: 0 / 79`),

	row("DescribeConfigs v0", `^DescribeConfigs v0 .*IsDefault: false / true`),
	row("The append time of a duplicate batch, on a topic with `CreateTime`", `^Produce .*\(duplicate\) .*LogAppendTime: \d+ / -1`),
	row("The limit falls inside a batch", `^Fetch v[0-3] .*: padded / not`),
}

// knownWithAuthorizer show only when one is on.
var knownWithAuthorizer = []known{
	row("An ACL filter with an unknown operation", `^\w+ACLs .*Operation=99\) .*ErrorCode: 0 / 42`),
	row("A request that is both forbidden and invalid",
		`^(Produce|CreateTopics|(Incremental)?AlterConfigs) .* denied .*ErrorCode: (2|42) / (29|31)$`,
		`^(DescribeConfigs|FindCoordinator) .* denied .*ErrorCode: 31 / 42$`, `^OffsetDelete .*Group=""\) denied ErrorCode: 30 / 24`),
	row("Produce names a forbidden transactional id, and has no transactional batch", `^Produce .*TransactionID=.* denied .*ErrorCode: 29 / 53`),
	row("The rest of a refusal by the authorizer",
		`^(StopReplica|ListPartitionReassignments|AlterPartitionAssignments) .* denied (Topics|Partitions)\[.*\]: \{.* / null$`,
		`^JoinGroup .* denied MemberID: `, `^CreateTopics .* denied .*ConfigErrorCode: 29 / 0`, `^DescribeUserSCRAMCredentials .* denied Results\[\S*\]: `),
}

var allKnown = slices.Concat(knownDifferences, knownWithAuthorizer)

// knownDifference returns the row that explains a difference, if one does.
func knownDifference(line string) string {
	for _, k := range allKnown {
		if k.pattern.MatchString(line) {
			return k.row
		}
	}
	return ""
}

// The rows of the part "Replies" are this package's. The others mostly need
// faults or several brokers, and have tests of their own.
func TestKnownDifferencesAreInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/migrating.md")
	require.NoError(t, err)
	for _, k := range allKnown {
		assert.True(t, strings.Contains(string(page), " | "+k.row+" | "), "docs/migrating.md has no row for %q", k.row)
	}
	for _, match := range regexp.MustCompile(`(?m)^\| Replies \| (.*?) \|`).FindAllStringSubmatch(string(page), -1) {
		assert.True(t, slices.ContainsFunc(allKnown, func(k known) bool { return k.row == match[1] }), "no test shows %q", match[1])
	}
}
