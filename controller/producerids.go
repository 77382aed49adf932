package controller

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/kafka"
)

// allocateProducerIDs gives a broker a block of ids to hand to producers (KIP-730).
func (m *Machine) allocateProducerIDs(now time.Time, req *kmsg.AllocateProducerIDsRequest) kmsg.Response {
	resp := kmsg.NewPtrAllocateProducerIDsResponse()
	id := kafka.BrokerID(req.BrokerID)
	switch epoch, registered := m.term.view.BrokerEpoch(id); {
	case !registered:
		resp.ErrorCode = int16(kafka.BrokerIDNotRegistered)
		return resp
	case epoch != kafka.BrokerEpoch(req.BrokerEpoch):
		resp.ErrorCode = int16(kafka.StaleBrokerEpoch)
		return resp
	}
	block, err := m.term.fence.AllocateProducerIDs(id)
	switch {
	case endsTerm(err):
		m.failed(now, err)
		return notController(req)
	case err != nil:
		m.opts.Logger.Error("Could not allocate producer ids", zap.Error(err))
		resp.ErrorCode = int16(kafka.UnknownServerError)
	}
	resp.ProducerIDStart, resp.ProducerIDLen = int64(block.First), block.Count
	return resp
}
