package interbroker

import "github.com/twmb/franz-go/pkg/kmsg"

// epochsTag is Klamm's own tagged field in a ListOffsets answer. It holds the
// replica's leader epochs, as the text of a leader-epoch-checkpoint, which starts
// with its format version. Kafka counts its tags from 0, and skips unknown ones.
const epochsTag = 0x4b4c

// AttachEpochs adds a log's leader epochs to the answer about its end.
func AttachEpochs(answer *kmsg.ListOffsetsResponseTopicPartition, epochs []byte) {
	answer.UnknownTags.Set(epochsTag, epochs)
}

// EpochsIn returns what AttachEpochs added. A Java broker's answer has none.
func EpochsIn(answer *kmsg.ListOffsetsResponseTopicPartition) (epochs []byte, found bool) {
	answer.UnknownTags.Each(func(tag uint32, value []byte) {
		if tag == epochsTag {
			epochs, found = value, true
		}
	})
	return epochs, found
}
