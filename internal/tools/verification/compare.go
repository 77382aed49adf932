package verification

import (
	"errors"
	"fmt"

	"klamm/internal/record"
	"klamm/kafka"
)

// partition is how far the replicas of one partition have been compared.
type partition struct {
	name     kafka.TopicPartition
	replicas []kafka.BrokerID
	next     kafka.Offset // Every replica has been seen to hold what comes before.
	lag      kafka.Offset // From next to the highest high watermark.
}

// compare moves past the batches that all replicas have sent. Once their
// offsets differ they are not aligned, and nothing later can be compared.
func (p *partition) compare(fetched copies) (differences []string, aligned bool) {
	unread := make([][]byte, len(p.replicas))
	end := p.next + p.lag
	for i, broker := range p.replicas {
		unread[i] = fetched[broker].RecordBatches
		end = max(end, kafka.Offset(fetched[broker].HighWatermark))
	}
	defer func() { p.lag = max(0, end-p.next) }()
	for {
		batches := make([]record.Batch, len(unread))
		for i := range unread {
			var header record.Header
			batch, err := record.Next(unread[i], &header)
			if len(unread[i]) == 0 || errors.Is(err, record.ErrIncomplete) {
				return differences, true
			} else if err != nil {
				return append(differences, fmt.Sprintf("partition %s: replica %d at offset %d: %v", p.name, p.replicas[i], p.next, err)), false
			}
			batches[i], unread[i] = batch, unread[i][len(batch):]
		}
		last := batches[0].Header().Last
		for i, batch := range batches {
			switch first, replica := p.replicas[0], p.replicas[i]; {
			case batch.Header().Last != last:
				return append(differences, fmt.Sprintf("partition %s: replica %d's offset %d doesn't match replica %d's offset %d",
					p.name, first, last, replica, batch.Header().Last)), false
			case batch.CRC() != batches[0].CRC():
				differences = append(differences, fmt.Sprintf("partition %s has unmatched checksum at offset %d; replica %d's checksum %d; replica %d's checksum %d",
					p.name, last, first, batches[0].CRC(), replica, batch.CRC()))
			case batch.Verify() != nil: // Equal checksums prove nothing about a copy that has rotted under its own.
				differences = append(differences, fmt.Sprintf("partition %s: replica %d's batch at offset %d is damaged", p.name, replica, last))
			}
		}
		p.next = last + 1
	}
}
