package api

import (
	"klamm/broker/internal/replica"
	"klamm/internal/record"
	"klamm/kafka"
	"klamm/logstore"
)

// downConvert takes a result's records and returns them in the message format
// that a client from before Fetch v4 reads. A failure becomes the result's error.
func (e *fetchEncoder) downConvert(result *replica.FetchResult) []byte {
	stored := result.Records
	defer stored.Release()
	result.Records = logstore.Range{}
	converted, err := e.convert(result, stored)
	result.Err = kafka.CodeOf(err)
	if e.header.Version < 3 {
		// Such a client knows that a message is too large by getting part of it.
		return converted[:min(len(converted), max(0, int(result.MaxBytes)))]
	}
	return converted
}

func (e *fetchEncoder) convert(result *replica.FetchResult, stored logstore.Range) ([]byte, error) {
	partition, err := e.Replicas.Partition(kafka.TopicPartition{Topic: result.Name, Partition: result.Partition})
	if err != nil {
		return nil, err
	}
	if !partition.Settings().DownConversion {
		return nil, kafka.UnsupportedVersion
	}
	batches := make([]byte, stored.Len())
	if err := stored.ReadInto(batches); err != nil {
		return nil, err
	}
	magic := int8(1)
	if e.header.Version < 2 {
		magic = 0 // No timestamps.
	}
	return record.DownConvert(nil, batches, magic, result.From)
}
