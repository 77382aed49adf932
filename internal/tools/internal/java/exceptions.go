package java

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
)

var exceptions = map[*kerr.Error]string{
	kerr.EligibleLeadersNotAvailable: "EligibleLeadersNotAvailableException",
	kerr.GroupIDNotFound:             "GroupIdNotFoundException",
	kerr.NonEmptyGroup:               "GroupNotEmptyException",
	kerr.InvalidTopicException:       "InvalidTopicException",
	kerr.PreferredLeaderNotAvailable: "PreferredLeaderNotAvailableException",
	kerr.KafkaStorageError:           "KafkaStorageException",
	kerr.LeaderNotAvailable:          "LeaderNotAvailableException",
	kerr.NotLeaderForPartition:       "NotLeaderOrFollowerException",
	kerr.OffsetOutOfRange:            "OffsetOutOfRangeException",
	kerr.PolicyViolation:             "PolicyViolationException",
	kerr.RequestTimedOut:             "TimeoutException",
	kerr.TopicAuthorizationFailed:    "TopicAuthorizationException",
	kerr.UnknownTopicOrPartition:     "UnknownTopicOrPartitionException",
}

// Exception names an error as those of Kafka's tools do that print the exception's class.
func Exception(err error) string {
	code, _ := errors.AsType[*kerr.Error](err)
	return "org.apache.kafka.common.errors." + cmp.Or(exceptions[code], "ApiException")
}
