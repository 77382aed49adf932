package acls

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/acl"
	"klamm/internal/tools/internal/client"
)

func spell(p acl.Pattern) string {
	return fmt.Sprintf("`ResourcePattern(resourceType=%s, name=%s, patternType=%s)`", p.Type, p.Name, p.Kind)
}

// spellEntries has the stray blanks of Kafka's tool, for the scripts that read them.
func spellEntries(entries []acl.Entry) string {
	var lines []string
	for _, e := range entries {
		lines = append(lines, fmt.Sprintf("\t(principal=%s, host=%s, operation=%s, permissionType=%s)", e.Principal, e.Host, e.Operation, e.Permission))
	}
	return " \n " + strings.Join(lines, "\n") + " \n"
}

func failure(code int16, message *string) error {
	if err := client.ErrorFor(code, message); err != nil {
		return fmt.Errorf("Error while executing ACL command: %w", err)
	}
	return nil
}

func (t *tool) create(ctx context.Context, targets []target) error {
	for _, target := range targets {
		fmt.Fprintf(t.cmd.OutOrStdout(), "Adding ACLs for resource %s:%s\n", spell(target.Pattern), spellEntries(target.entries))
		request := kmsg.NewPtrCreateACLsRequest()
		for _, e := range target.entries {
			request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
				ResourceType: target.Type, ResourceName: target.Name, ResourcePatternType: target.Kind,
				Principal: e.Principal, Host: e.Host, Operation: e.Operation, PermissionType: e.Permission,
			})
		}
		response, err := request.RequestWith(ctx, t.cluster)
		if err != nil {
			return err
		}
		for _, result := range response.Results {
			if err := failure(result.ErrorCode, result.ErrorMessage); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tool) delete(ctx context.Context, targets []target) error {
	answers := bufio.NewScanner(t.cmd.InOrStdin())
	for _, target := range targets {
		if !t.force {
			t.ask(target)
			if !answers.Scan() {
				return fmt.Errorf("No answer came, so the ACLs of %s were kept; --force does not ask", spell(target.Pattern))
			} else if !strings.EqualFold(strings.TrimSpace(answers.Text()), "y") {
				continue
			}
		}
		if err := t.deleteFrom(ctx, target); err != nil {
			return err
		}
	}
	return nil
}

func (t *tool) ask(target target) {
	what := "delete all ACLs for"
	if len(target.entries) > 0 {
		what = "remove ACLs:" + spellEntries(target.entries) + " from"
	}
	fmt.Fprintf(t.cmd.OutOrStdout(), "Are you sure you want to %s resource filter %s? (y/n)\n", what, spell(target.Pattern))
}

func (t *tool) deleteFrom(ctx context.Context, target target) error {
	filter := kmsg.DeleteACLsRequestFilter{
		ResourceType: target.Type, ResourceName: &target.Name, ResourcePatternType: target.Kind,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	request := kmsg.NewPtrDeleteACLsRequest()
	for _, e := range target.entries {
		filter.Principal, filter.Host, filter.Operation, filter.PermissionType = &e.Principal, &e.Host, e.Operation, e.Permission
		request.Filters = append(request.Filters, filter)
	}
	if len(target.entries) == 0 {
		request.Filters = append(request.Filters, filter)
	}
	response, err := request.RequestWith(ctx, t.cluster)
	if err != nil {
		return err
	}
	for _, result := range response.Results {
		err = cmp.Or(err, failure(result.ErrorCode, result.ErrorMessage))
		for _, match := range result.MatchingACLs {
			err = cmp.Or(err, failure(match.ErrorCode, match.ErrorMessage))
		}
	}
	return err
}

func (t *tool) show(ctx context.Context, targets []target) error {
	found := map[acl.Pattern][]acl.Entry{}
	request := kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	var err error
	if len(targets) == 0 {
		err = t.describe(ctx, request, found)
	}
	for i := 0; i < len(targets) && err == nil; i++ {
		request.ResourceType, request.ResourcePatternType, request.ResourceName = targets[i].Type, targets[i].Kind, &targets[i].Name
		err = t.describe(ctx, request, found)
	}
	if err != nil {
		return err
	}
	if !t.given("principal") {
		t.print(found, func(acl.Entry) bool { return false })
	}
	for _, principal := range t.values("principal") {
		fmt.Fprintf(t.cmd.OutOrStdout(), "ACLs for principal `%s`\n", principal)
		t.print(found, func(e acl.Entry) bool { return e.Principal != principal })
	}
	return nil
}

func (t *tool) describe(ctx context.Context, request kmsg.DescribeACLsRequest, into map[acl.Pattern][]acl.Entry) error {
	response, err := request.RequestWith(ctx, t.cluster)
	if err != nil {
		return err
	}
	for _, resource := range response.Resources {
		var entries []acl.Entry
		for _, e := range resource.ACLs {
			entries = append(entries, acl.Entry{Principal: e.Principal, Host: e.Host, Operation: e.Operation, Permission: e.PermissionType})
		}
		into[acl.Pattern{Type: resource.ResourceType, Kind: resource.ResourcePatternType, Name: resource.ResourceName}] = entries
	}
	return failure(response.ErrorCode, response.ErrorMessage)
}

func (t *tool) print(found map[acl.Pattern][]acl.Entry, leftOut func(acl.Entry) bool) {
	for _, pattern := range slices.SortedFunc(maps.Keys(found), acl.Pattern.Compare) {
		if entries := slices.DeleteFunc(slices.Clone(found[pattern]), leftOut); len(entries) > 0 {
			fmt.Fprintf(t.cmd.OutOrStdout(), "Current ACLs for resource %s:%s\n", spell(pattern), spellEntries(entries))
		}
	}
}
