package zkstore

import (
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"klamm/kafka"
	"klamm/zkstore/internal/tree"
)

// EntityType is a kind of thing that has settings under /config.
type EntityType string

// The types that Klamm acts on. A change notice may name others. The last three
// have quotas. A user also has SCRAM credentials, and may have clients of its
// own, named "USER/clients/CLIENT".
const (
	EntityTopics  EntityType = "topics"
	EntityBrokers EntityType = "brokers"
	EntityUsers   EntityType = "users"
	EntityClients EntityType = "clients"
	EntityIPs     EntityType = "ips"
)

// DefaultName stands for all entities of a type. No escaped name equals it.
const DefaultName = "<default>"

// Entity is one thing that has settings under /config.
type Entity struct {
	Type EntityType
	Name string
}

// TopicEntity names a topic's settings.
func TopicEntity(topic string) Entity { return Entity{EntityTopics, topic} }

// BrokerEntity names one broker's dynamic settings.
func BrokerEntity(id kafka.BrokerID) Entity { return Entity{EntityBrokers, strconv.Itoa(int(id))} }

// DefaultBrokerEntity names the dynamic settings of all brokers.
func DefaultBrokerEntity() Entity { return Entity{EntityBrokers, DefaultName} }

// String gives "type/name", as a change notice has it.
func (e Entity) String() string { return string(e.Type) + "/" + e.Name }

func (e Entity) path() string { return tree.Join(configPath, e.String()) }

type configJSON struct {
	Version int               `json:"version"`
	Config  map[string]string `json:"config"`
}

func parseConfig(node tree.Node) (map[string]string, error) {
	config := map[string]string{}
	if len(node.Data) == 0 {
		return config, nil
	}
	shape, err := decode[configJSON](node)
	maps.Copy(config, shape.Config)
	return config, err
}

// Config reads an entity's settings. Without a znode the map is empty.
func (s *Store) Config(entity Entity) (map[string]string, error) {
	config, err := readOne(s, entity.path(), parseConfig)
	if errors.Is(err, ErrNoNode) {
		return map[string]string{}, nil
	}
	return config, err
}

// EntityNames lists the entities of a type that have a znode.
func (s *Store) EntityNames(of EntityType) ([]string, error) {
	return s.list(tree.Join(configPath, string(of)))
}

// Configs reads the settings of every entity of a type, by name.
func (s *Store) Configs(of EntityType) (found map[string]map[string]string, skipped []*BadNodeError, err error) {
	names, err := s.EntityNames(of)
	if err != nil {
		return nil, nil, err
	}
	return s.ConfigsOf(of, names)
}

// ConfigsOf reads the settings of those named entities that have a znode.
func (s *Store) ConfigsOf(
	of EntityType, names []string,
) (found map[string]map[string]string, skipped []*BadNodeError, err error) {
	return readConfigs(s, names, func(name string) string { return Entity{of, name}.path() })
}

// ConfigsOfEach is ConfigsOf for entities of any types.
func (s *Store) ConfigsOfEach(entities []Entity) (found map[Entity]map[string]string, skipped []*BadNodeError, err error) {
	return readConfigs(s, entities, Entity.path)
}

func readConfigs[Key comparable](s *Store, keys []Key, pathOf func(Key) string) (map[Key]map[string]string, []*BadNodeError, error) {
	found := make(map[Key]map[string]string, len(keys))
	skipped, err := readEach(s, keys, pathOf, func(key Key, node tree.Node) error {
		config, err := parseConfig(node)
		if err == nil {
			found[key] = config
		}
		return err
	})
	return found, skipped, err
}

// SetConfig replaces an entity's settings and tells every broker. For a topic
// that does not exist it gives ErrNoNode.
func (s *Store) SetConfig(entity Entity, config map[string]string) error {
	return s.changeConfig(entity, func(tree.Node) (map[string]string, error) { return config, nil })
}

// UpdateConfig is SetConfig with the settings as edit leaves them. If another
// writer gets in between, edit runs again on what that one wrote. An error
// from edit is returned as it is, and nothing is written.
func (s *Store) UpdateConfig(entity Entity, edit func(config map[string]string) error) error {
	return s.changeConfig(entity, func(node tree.Node) (map[string]string, error) {
		config, err := parseConfig(node)
		if err != nil {
			return nil, &BadNodeError{Path: entity.path(), Version: node.Stat.Version, Err: err}
		}
		return config, edit(config)
	})
}

// configChange gives the settings that replace those in a znode, which is zero if missing.
type configChange func(tree.Node) (map[string]string, error)

// changeConfig writes the settings and their notice as one transaction, so
// that no crash leaves a value stored and not in force.
func (s *Store) changeConfig(entity Entity, change configChange) error {
	notice := configChanges.post(encode(configChangeJSON{Version: 2, Path: entity.String()}))
	if entity.Type != EntityTopics {
		return s.writeConfig(entity, change, notice)
	}
	if err := kafka.CheckTopicName(entity.Name); err != nil {
		return err
	}
	return s.writeConfig(entity, change, tree.Check(topicPath(entity.Name), AnyVersion), notice)
}

// writeConfig creates or replaces a config znode, in one transaction with others.
// That of a user, client id or address goes when nothing is left in it or under it.
func (s *Store) writeConfig(entity Entity, change configChange, with ...tree.Op) error {
	path := entity.path()
	user, _, underUser := entity.UserAndClient()
	return untilNoRace(func() error {
		node, readErr := s.get(path)
		if err := ignoring(ErrNoNode, readErr); err != nil {
			return err
		}
		config, err := change(node)
		if err != nil {
			return err
		}
		shape := configJSON{Version: 1, Config: map[string]string{}}
		maps.Copy(shape.Config, config)
		write := tree.Set(path, encode(shape), node.Stat.Version)
		switch emptied := entity.HasQuotas() && len(config) == 0 && node.Stat.NumChildren == 0; {
		case emptied && readErr != nil:
			return nil
		case emptied:
			write = tree.Delete(path, node.Stat.Version)
		case readErr != nil:
			write = tree.Create(path, write.Data, tree.Persistent)
		}
		if underUser && write.Kind == tree.OpCreate {
			folder, _ := tree.Split(path)
			if err := s.ensureEach(tree.Lineage(folder)); err != nil {
				return err
			}
		}
		txn := append(tree.Txn{write}, with...)
		outcome := s.commitAll([]tree.Txn{txn})[0]
		switch {
		case lostRace(txn, outcome), errors.Is(outcome.Err, ErrNotEmpty), underUser && errors.Is(outcome.Err, ErrNoNode):
			outcome.Err = ErrConflict
		case outcome.Err == nil && underUser && write.Kind == tree.OpDelete:
			return s.prune(Entity{EntityUsers, user})
		}
		return errorOf(txn, outcome)
	})
}

var configChanges = noticeBoard{configChangesPath, "config_change_"}

type configChangeJSON struct {
	Version int    `json:"version"`
	Path    string `json:"entity_path,omitempty"`
	Type    string `json:"entity_type,omitempty"` // Version 1 has the path in two parts.
	Name    string `json:"entity_name,omitempty"`
}

// ConfigChanges returns the entities that notices after the given one ask to
// be read again. Start from NoSequence, and go on from the result's Last.
func (s *Store) ConfigChanges(after Sequence) (Notices[Entity], error) {
	return readNotices(s, configChanges, after, func(node tree.Node) ([]Entity, error) {
		shape, err := decode[configChangeJSON](node)
		if err != nil {
			return nil, err
		}
		if shape.Path != "" {
			shape.Type, shape.Name, _ = strings.Cut(shape.Path, "/")
		}
		entity := Entity{EntityType(shape.Type), shape.Name}
		if tree.CheckPath(entity.path()) != nil {
			return nil, fmt.Errorf("%q names no entity", entity)
		}
		return []Entity{entity}, nil
	})
}

// WatchConfigChanges reports change notices that come or go.
func (s *Store) WatchConfigChanges(changed func()) (cancel func(), err error) {
	return s.watch(configChangesPath, tree.WatchChildren, changed)
}

// PurgeConfigChanges deletes the notices that were posted before a time.
func (s *Store) PurgeConfigChanges(before time.Time) error {
	return s.purgeNotices(configChanges, before)
}
