package page

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"klamm/broker/internal/console"
	"klamm/broker/internal/console/survey"
	"klamm/kafka"
	"klamm/zkstore"
)

// maxZnodeBytes is how much of a znode's data is shown.
const maxZnodeBytes = 64 << 10

type znode struct {
	Path     string          `json:"path"`
	Data     *survey.Field   `json:"data"`
	Bytes    int             `json:"bytes"` // As stored.
	Redacted bool            `json:"redacted"`
	Version  zkstore.Version `json:"version"`
	Created  kafka.Timestamp `json:"created"`
	Modified kafka.Timestamp `json:"modified"`
	Owner    string          `json:"owner"` // The session of an ephemeral znode.
	Children paged[string]   `json:"children"`
}

func (v *visit) znode() (any, error) {
	if !v.may(seeZnodes, "") {
		return nil, console.Refuse(http.StatusForbidden, "only super users may see znodes, since those name every topic and user")
	}
	// Secrets are known by their paths, so each znode must have only one.
	at := path.Clean("/" + v.query.Get("path"))
	if !utf8.ValidString(at) || strings.ContainsFunc(at, unicode.IsControl) {
		return nil, console.Refuse(http.StatusBadRequest, "%q is not a znode's path", at)
	}
	node, err := fromZooKeeper(v, func(store *zkstore.Store) (zkstore.Node, error) { return store.Raw().Get(at) })
	var children []string
	if err == nil {
		children, err = fromZooKeeper(v, func(store *zkstore.Store) ([]string, error) { return store.Raw().Children(at) })
	}
	if errors.Is(err, zkstore.ErrNoNode) {
		return nil, console.Refuse(http.StatusNotFound, "there is no znode %q", at)
	} else if err != nil {
		return nil, err
	}
	data, redacted := redact(at, node.Data)
	answer := znode{
		Path: at, Data: survey.FieldOf(data, maxZnodeBytes), Bytes: len(node.Data), Redacted: redacted, Version: node.Stat.Version,
		Created: kafka.Timestamp(node.Stat.Ctime), Modified: kafka.Timestamp(node.Stat.Mtime),
	}
	if node.Stat.EphemeralOwner != 0 {
		answer.Owner = fmt.Sprintf("%#x", uint64(node.Stat.EphemeralOwner))
	}
	slices.SortStableFunc(children, numbersInOrder)
	answer.Children, err = pageOf(v, matching(v, children, func(name string) string { return name }))
	return answer, err
}

// numbersInOrder puts 9 before 10, and other names after them as they were.
func numbersInOrder(a, b string) int {
	digits := func(name string) int {
		if strings.Trim(name, "0123456789") != "" {
			return math.MaxInt
		}
		return len(name)
	}
	return cmp.Compare(digits(a), digits(b))
}
