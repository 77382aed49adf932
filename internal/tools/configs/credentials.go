package configs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/security/authn"
	"klamm/internal/tools/internal/client"
)

var mechanisms = map[string]kadm.ScramMechanism{"SCRAM-SHA-256": kadm.ScramSha256, "SCRAM-SHA-512": kadm.ScramSha512}

var credentialForm = regexp.MustCompile(`^(?:iterations=(-?\d+),)?password=(.+)$`)

// credentialChange is a change to one user's SCRAM credentials.
type credentialChange struct {
	set    []kadm.UpsertSCRAM
	remove []kadm.DeleteSCRAM
}

// credentials is nil if the change is not about them. Its errors quote no value.
func (c change) credentials(selected []selection) (*credentialChange, error) {
	keys := slices.Concat(slices.Sorted(maps.Keys(c.set)), c.remove)
	others := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return mechanisms[key] != 0 })
	switch {
	case len(others) == len(keys):
		return nil, nil
	case !onlyUsers(selected):
		return nil, errors.New("SCRAM credentials belong to one named user, without a client")
	case len(others) > 0:
		return nil, errors.New("change a user's SCRAM credentials and its quotas in separate commands; " +
			"a credential goes in brackets, as in SCRAM-SHA-256=[iterations=8192,password=secret]")
	}
	var wanted credentialChange
	user := selected[0].entity
	for _, key := range keys[:len(c.set)] {
		parts := credentialForm.FindStringSubmatch(c.set[key])
		if parts == nil {
			return nil, fmt.Errorf("%s takes [password=secret] or [iterations=8192,password=secret]", key)
		}
		iterations := int64(authn.MinIterations)
		if parts[1] != "" && parts[1] != "-1" {
			iterations, _ = strconv.ParseInt(parts[1], 10, 32) // Too many digits give the largest number.
		}
		if iterations < authn.MinIterations || iterations > authn.MaxIterations {
			return nil, fmt.Errorf("%s takes from %d to %d iterations", key, authn.MinIterations, authn.MaxIterations)
		}
		wanted.set = append(wanted.set, kadm.UpsertSCRAM{User: user, Mechanism: mechanisms[key], Iterations: int32(iterations), Password: parts[2]})
	}
	for _, key := range c.remove {
		wanted.remove = append(wanted.remove, kadm.DeleteSCRAM{User: user, Mechanism: mechanisms[key]})
	}
	return &wanted, nil
}

func (t *tool) alterCredentials(ctx context.Context, wanted *credentialChange) error {
	ctx, cancel := context.WithTimeout(ctx, t.cluster.Timeout)
	defer cancel()
	results, err := kadm.NewClient(t.cluster.Client).AlterUserSCRAMs(ctx, wanted.remove, wanted.set)
	for _, result := range results {
		if result.Err != nil {
			return fmt.Errorf("Nothing was changed: %s", cmp.Or(result.ErrMessage, result.Err.Error()))
		}
	}
	return err
}

func (t *tool) showCredentials(ctx context.Context, selected selection) error {
	// Empty, not null: Kafka never answers a null list that it has to refuse.
	request := kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{}}
	if !selected.every {
		request.Users = append(request.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: selected.entity})
	}
	response, err := request.RequestWith(ctx, t.cluster)
	if err != nil {
		return err
	}
	err = client.ErrorFor(response.ErrorCode, response.ErrorMessage)
	for _, user := range response.Results {
		var each []string
		for _, info := range user.CredentialInfos {
			each = append(each, fmt.Sprintf("%s=iterations=%d", kadm.ScramMechanism(info.Mechanism), info.Iterations))
		}
		if failure := client.ErrorFor(user.ErrorCode, user.ErrorMessage); failure == nil {
			fmt.Fprintf(t.cmd.OutOrStdout(), "SCRAM credential configs for user-principal '%s' are %s\n", user.User, strings.Join(each, ", "))
		} else if !errors.Is(failure, kerr.ResourceNotFound) {
			err = cmp.Or(err, fmt.Errorf("the SCRAM credentials of %q: %w", user.User, failure))
		}
	}
	return err
}
