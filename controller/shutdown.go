package controller

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// controlledShutdown moves a broker that is about to stop out of its leads and
// ISRs. The answer lists the partitions that it still leads, so that it can wait.
func (m *Machine) controlledShutdown(now time.Time, req *kmsg.ControlledShutdownRequest) kmsg.Response {
	id, epoch := kafka.BrokerID(req.BrokerID), kafka.BrokerEpoch(req.BrokerEpoch)
	if req.Version < 2 {
		epoch = kafka.NoBrokerEpoch
	}
	resp := kmsg.NewPtrControlledShutdownResponse()
	if err := m.term.view.BeginShutdown(id, epoch); err != nil {
		resp.ErrorCode = int16(kafka.CodeOf(err))
		return resp
	}
	if !m.settle(now) {
		return notController(req)
	}
	for _, tp := range m.term.view.LedBy(id) {
		resp.PartitionsRemaining = append(resp.PartitionsRemaining,
			kmsg.ControlledShutdownResponsePartitionsRemaining{Topic: tp.Topic, Partition: int32(tp.Partition)})
	}
	return resp
}
