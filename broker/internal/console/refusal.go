package console

import (
	"errors"
	"fmt"
	"net/http"
)

// refusal is an error that is the request's own.
type refusal struct {
	status int
	reason string
}

func (r *refusal) Error() string { return r.reason }

// Refuse returns an error that is answered with an HTTP status of its own.
func Refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

// StatusOf returns the status that answers err. Unless it came from Refuse,
// another broker or ZooKeeper has failed.
func StatusOf(err error) int {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.status
	}
	return http.StatusBadGateway
}
