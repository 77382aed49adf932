package zkstore

import (
	"errors"
	"net/url"
	"strings"

	"klamm/zkstore/internal/tree"
)

const clientsOfUser = "/" + string(EntityClients)

var javaEscapes = strings.NewReplacer("+", "%20", "~", "%7E")

// EscapeName gives the znode's name for a user, client id or address.
func EscapeName(name string) string { return javaEscapes.Replace(url.QueryEscape(name)) }

// UnescapeName is the inverse of EscapeName.
func UnescapeName(escaped string) (string, error) { return url.QueryUnescape(escaped) }

// UserEntity names a user's quotas and credentials.
func UserEntity(user string) Entity { return Entity{EntityUsers, EscapeName(user)} }

// UserClientEntity names the quotas of one client id of a user. Both are escaped.
func UserClientEntity(user, client string) Entity {
	return Entity{EntityUsers, user + clientsOfUser + "/" + client}
}

// UserAndClient takes apart what UserClientEntity made.
func (e Entity) UserAndClient() (user, client string, isBoth bool) {
	return strings.Cut(e.Name, clientsOfUser+"/")
}

// HasQuotas reports whether the entity is a user, a client id or an address.
func (e Entity) HasQuotas() bool {
	return e.Type == EntityUsers || e.Type == EntityClients || e.Type == EntityIPs
}

// QuotaEntities lists every user, client id, pair of the two and address that has a znode.
func (s *Store) QuotaEntities() ([]Entity, error) {
	types := []EntityType{EntityUsers, EntityClients, EntityIPs}
	names, err := s.listEach(mapSlice(types, func(t EntityType) string { return tree.Join(configPath, string(t)) }))
	if err != nil {
		return nil, err
	}
	users := names[0]
	clients, err := s.listEach(mapSlice(users, func(user string) string { return Entity{EntityUsers, user}.path() + clientsOfUser }))
	if err != nil {
		return nil, err
	}
	var entities []Entity
	for i, t := range types {
		entities = append(entities, mapSlice(names[i], func(name string) Entity { return Entity{t, name} })...)
	}
	for i, user := range users {
		entities = append(entities, mapSlice(clients[i], func(client string) Entity { return UserClientEntity(user, client) })...)
	}
	return entities, nil
}

// prune deletes a user's folder of clients if it is empty, and then the user's
// znode if it holds nothing else. Whoever writes there meanwhile wins.
func (s *Store) prune(user Entity) error {
	_, err := s.commit(tree.Delete(user.path()+clientsOfUser, AnyVersion))
	var node tree.Node
	if err == nil {
		node, err = s.get(user.path())
	}
	if config, damage := parseConfig(node); err == nil && damage == nil && len(config) == 0 {
		_, err = s.commit(tree.Delete(user.path(), node.Stat.Version))
	}
	if errors.Is(err, ErrNotEmpty) || errors.Is(err, ErrNoNode) || errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}
