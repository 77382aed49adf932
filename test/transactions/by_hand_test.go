package transactions_test

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/test/internal/byhand"
)

type (
	conn     = byhand.Conn
	producer = byhand.Producer
)

const commit, abort = true, false

func at(version int16, request kmsg.Request) kmsg.Request {
	request.SetVersion(version)
	return request
}
