package logfile

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"klamm/internal/properties"
	"klamm/kafka"
)

// Identity is whose a log directory is, by its meta.properties.
type Identity struct {
	ClusterID string         // Empty if unknown.
	BrokerID  kafka.BrokerID // NoBroker if unknown.
}

// Merge takes in what another directory knows, unless the two disagree.
func (i *Identity) Merge(other Identity) error {
	if err := other.AgreesWith(*i); err != nil {
		return err
	}
	i.ClusterID, i.BrokerID = cmp.Or(i.ClusterID, other.ClusterID), max(i.BrokerID, other.BrokerID)
	return nil
}

// DecodeMeta returns all the entries of a meta.properties, and the ids among them.
func DecodeMeta(text []byte) (map[string]string, Identity, error) {
	identity := Identity{BrokerID: kafka.NoBroker}
	entries, err := properties.Parse(text)
	if err != nil {
		return nil, identity, err
	}
	meta := properties.Map(entries)
	switch version := strings.TrimSpace(meta["version"]); version {
	case "", "0":
	case "1":
		return nil, identity, errors.New("version 1 is the format of a KRaft node, and Klamm runs only with ZooKeeper; use other log.dirs")
	default:
		return nil, identity, fmt.Errorf("version is %q, and must be 0", version)
	}
	identity.ClusterID = strings.TrimSpace(meta["cluster.id"])
	if text, ok := meta["broker.id"]; ok {
		id, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
		if err != nil {
			return nil, identity, fmt.Errorf("broker.id is %q, and must be a number", text)
		}
		identity.BrokerID = kafka.BrokerID(id)
	}
	return meta, identity, nil
}

// AgreesWith returns an error if an id that both know differs.
func (i Identity) AgreesWith(other Identity) error {
	switch {
	case i.ClusterID != "" && other.ClusterID != "" && i.ClusterID != other.ClusterID:
		return fmt.Errorf("has cluster.id %s, not %s", i.ClusterID, other.ClusterID)
	case i.BrokerID != kafka.NoBroker && other.BrokerID != kafka.NoBroker && i.BrokerID != other.BrokerID:
		return fmt.Errorf("has broker.id %d, not %d", i.BrokerID, other.BrokerID)
	}
	return nil
}
