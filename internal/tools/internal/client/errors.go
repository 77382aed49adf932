package client

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"klamm/kafka"
)

// BrokerError is an error code in a reply.
type BrokerError struct {
	Code    *kerr.Error
	Message string // The broker's own words, or else the code's description.
}

func (e *BrokerError) Error() string { return e.Message }

func (e *BrokerError) Unwrap() error { return e.Code }

// ErrorFor returns a *BrokerError, or nil for code 0.
func ErrorFor(code int16, message *string) error {
	known, failed := errors.AsType[*kerr.Error](kerr.ErrorForCode(code))
	if !failed {
		return nil
	}
	if message == nil || *message == "" {
		return &BrokerError{known, known.Description}
	}
	return &BrokerError{known, *message}
}

// Failures says what went wrong with each partition.
type Failures map[kafka.TopicPartition]error

// Err has a line for each partition, and is nil if there is none.
func (f Failures) Err() error {
	var lines []error
	for _, tp := range InOrder(f) {
		lines = append(lines, fmt.Errorf("%s: %w", tp, f[tp]))
	}
	return errors.Join(lines...)
}
