package credential

import (
	"maps"
	"slices"

	"go.uber.org/zap"

	"klamm/internal/security"
	"klamm/internal/security/authn"
	"klamm/kafka"
	"klamm/zkstore"
)

// Mechanisms are those of SCRAM, by their numbers on the wire.
var Mechanisms = map[int8]security.Mechanism{1: security.SCRAMSHA256, 2: security.SCRAMSHA512}

// Set is one user's credentials.
type Set map[security.Mechanism]authn.Credential

// Users are the credentials under /config/users, where they lie beside quotas.
type Users struct{ mirror[Set] } // By escaped name.

// NewUsers returns users that have yet to be loaded.
func NewUsers(logger *zap.Logger) *Users {
	u := &Users{}
	u.logger, u.notices, u.read = logger, userNotices, u.readUsers
	u.list = func(store *zkstore.Store) ([]string, error) { return store.EntityNames(zkstore.EntityUsers) }
	return u
}

// Watch implements member.Mirror.
func (u *Users) Watch(store *zkstore.Store, changed func()) error {
	_, err := store.WatchConfigChanges(changed)
	return err
}

func userNotices(store *zkstore.Store, after zkstore.Sequence) (zkstore.Notices[string], error) {
	notices, err := store.ConfigChanges(after)
	users := zkstore.Notices[string]{Last: notices.Last}
	for _, entity := range notices.Items {
		if _, _, isClient := entity.UserAndClient(); entity.Type == zkstore.EntityUsers && !isClient {
			users.Items = append(users.Items, entity.Name)
		}
	}
	return users, err
}

func (u *Users) readUsers(store *zkstore.Store, names []string) (map[string]Set, []*zkstore.BadNodeError, error) {
	configs, damaged, err := store.ConfigsOf(zkstore.EntityUsers, names)
	sets := map[string]Set{}
	for name, config := range configs {
		set := Set{}
		for _, mechanism := range Mechanisms {
			text, stored := config[string(mechanism)]
			if credential, err := authn.ParseCredential(text); err == nil {
				set[mechanism], sets[name] = credential, set
			} else if stored {
				u.logger.Error("Skipped a credential", zap.String("user", name), zap.String("mechanism", string(mechanism)), zap.Error(err))
			}
		}
	}
	return sets, damaged, err
}

// Of returns a user's credentials, which must not be changed.
func (u *Users) Of(name string) Set { return u.all()[zkstore.EscapeName(name)] }

// SCRAM implements authn.Credentials.
func (u *Users) SCRAM(name string, mechanism security.Mechanism) (authn.Credential, bool) {
	credential, exists := u.Of(name)[mechanism]
	return credential, exists
}

// Names lists the users that have a credential.
func (u *Users) Names() (names []string) {
	for _, escaped := range slices.Sorted(maps.Keys(u.all())) {
		if name, err := zkstore.UnescapeName(escaped); err == nil && u.Of(name) != nil {
			names = append(names, name)
		}
	}
	return names
}

// Change gives a user's new credential for each mechanism, or nil to delete one.
type Change map[security.Mechanism]*authn.Credential

// Alter makes all of a change or none, and returns once it is in force here.
func (u *Users) Alter(store *zkstore.Store, name string, change Change) error {
	err := store.UpdateConfig(zkstore.UserEntity(name), func(config map[string]string) error {
		for mechanism, credential := range change {
			if _, stored := config[string(mechanism)]; credential != nil {
				config[string(mechanism)] = credential.Encode()
			} else if stored {
				delete(config, string(mechanism))
			} else {
				return kafka.Errorf(kafka.ResourceNotFound, "the user has no credential for %s", mechanism)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return u.Follow(store)
}
