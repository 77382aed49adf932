package kafka

// Producer is one instance of a producer: a later epoch fences it.
type Producer struct {
	ID    ProducerID
	Epoch ProducerEpoch
}

// ProducerOf converts a producer from the wire.
func ProducerOf(id int64, epoch int16) Producer {
	return Producer{ID: ProducerID(id), Epoch: ProducerEpoch(epoch)}
}

// Connection numbers the connections that one broker has accepted, from 1. A
// client that gives up on a request reconnects, so what arrives on an older
// connection than its latest may be long out of date.
type Connection uint64
