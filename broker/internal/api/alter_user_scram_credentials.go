package api

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/credential"
	"klamm/internal/security/authn"
	"klamm/internal/wire"
	"klamm/kafka"
)

// AlterUserScramCredentials sets and deletes credentials, all or none for each
// user. The client salts the password, so the broker never sees it.
var alterUserSCRAMCredentialsAPI = api{
	key: kmsg.AlterUserSCRAMCredentials, max: 0,
	shape: wire.MustShape("[ str i8 ] [ str i8 i32 bytes bytes ]"),
	serve: answering(alterUserSCRAMCredentials),
}

// userChange is what a request asks for one user.
type userChange struct {
	change         credential.Change
	deletes        bool
	invalid, twice error
}

func alterUserSCRAMCredentials(c call, request *kmsg.AlterUserSCRAMCredentialsRequest, response *kmsg.AlterUserSCRAMCredentialsResponse) {
	ctx, cancel := c.withinRequestTimeout()
	defer cancel()
	var failure error = kafka.NotController
	if c.Controller.Active() {
		failure = c.needOnCluster(kmsg.ACLOperationAlter)
	}
	users := userChanges{}
	for _, deletion := range request.Deletions {
		users.add(deletion.Name, deletion.Mechanism, nil)
	}
	for _, upsertion := range request.Upsertions {
		users.add(upsertion.Name, upsertion.Mechanism, &upsertion)
	}
	for _, name := range slices.Sorted(maps.Keys(users)) {
		err := cmp.Or(failure, users[name].invalid, users[name].twice)
		if err == nil {
			err = c.Admin.AlterUser(ctx, name, users[name].change)
		}
		response.Results = append(response.Results,
			kmsg.AlterUserSCRAMCredentialsResponseResult{User: name, ErrorCode: code(err), ErrorMessage: message(err)})
	}
}

type userChanges map[string]*userChange

// maxSaltSize keeps a user's znode far below ZooKeeper's limit.
const maxSaltSize = 1024

// add takes an upsertion, or nil for a deletion. The deletions come first.
func (users userChanges) add(name string, number int8, upsertion *kmsg.AlterUserSCRAMCredentialsRequestUpsertion) {
	if users[name] == nil {
		users[name] = &userChange{change: credential.Change{}, deletes: upsertion == nil}
	}
	user := users[name]
	mechanism, known := credential.Mechanisms[number]
	if _, seen := user.change[mechanism]; seen || user.deletes && upsertion != nil {
		user.twice = kafka.Errorf(kafka.DuplicateResource, "a request can change a credential once, and cannot both set and delete for one user")
	}
	switch {
	case name == "" || name == "." || name == "..":
		user.invalid = kafka.Errorf(kafka.UnacceptableCredential, "%q cannot be a user's name", name)
	case !known:
		user.invalid = kafka.Errorf(kafka.UnsupportedSASLMechanism, "%d is not the number of a SCRAM mechanism", number)
	case upsertion == nil:
		user.change[mechanism] = nil
	case upsertion.Iterations < authn.MinIterations || upsertion.Iterations > authn.MaxIterations:
		user.invalid = kafka.Errorf(kafka.UnacceptableCredential, "the iterations must be from %d to %d", authn.MinIterations, authn.MaxIterations)
	case len(upsertion.Salt) == 0 || len(upsertion.Salt) > maxSaltSize || len(upsertion.SaltedPassword) == 0:
		user.invalid = kafka.Errorf(kafka.UnacceptableCredential, "a credential needs a salted password, and a salt of 1 to %d bytes", maxSaltSize)
	default:
		user.change[mechanism] = new(authn.NewCredential(mechanism, upsertion.SaltedPassword, slices.Clone(upsertion.Salt), upsertion.Iterations))
	}
}
