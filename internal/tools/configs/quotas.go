package configs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/properties"
	"klamm/internal/tools/internal/client"
)

// onlyUsers reports whether the selection is of real users, who can have credentials.
func onlyUsers(selected []selection) bool {
	return len(selected) == 1 && selected[0].kind == users && (selected[0].every || selected[0].entity != clusterDefault)
}

func (t *tool) quotasOf(ctx context.Context, selected []selection) ([]kmsg.DescribeClientQuotasResponseEntry, error) {
	request := kmsg.DescribeClientQuotasRequest{Strict: true}
	for _, s := range selected {
		part := kmsg.DescribeClientQuotasRequestComponent{EntityType: s.quota, MatchType: kmsg.QuotasMatchTypeDefault}
		if s.every {
			part.MatchType = kmsg.QuotasMatchTypeAny
		} else if s.entity != clusterDefault {
			part.MatchType, part.Match = kmsg.QuotasMatchTypeExact, &s.entity
		}
		request.Components = append(request.Components, part)
	}
	response, err := request.RequestWith(ctx, t.cluster)
	if err != nil {
		return nil, err
	}
	return response.Entries, client.ErrorFor(response.ErrorCode, response.ErrorMessage)
}

func (t *tool) showQuotas(ctx context.Context, selected []selection) error {
	entries, err := t.quotasOf(ctx, selected)
	if err != nil {
		return err
	}
	var lines []string
	for _, entry := range entries {
		var rates []string
		for _, rate := range entry.Values {
			rates = append(rates, rate.Key+"="+properties.FormatDouble(rate.Value))
		}
		slices.Sort(rates)
		lines = append(lines, fmt.Sprintf("Quota configs for %s are %s\n", spellEntity(entry.Entity), strings.Join(rates, ", ")))
	}
	slices.Sort(lines)
	fmt.Fprint(t.cmd.OutOrStdout(), strings.Join(lines, ""))
	if !onlyUsers(selected) {
		return nil
	}
	return t.showCredentials(ctx, selected[0])
}

func spellEntity(parts []kmsg.DescribeClientQuotasResponseEntryEntity) string {
	var words []string
	// The user comes before the client.
	slices.SortFunc(parts, func(a, b kmsg.DescribeClientQuotasResponseEntryEntity) int { return cmp.Compare(b.Type, a.Type) })
	for _, part := range parts {
		if part.Type == users.quota {
			part.Type = "user-principal"
		}
		if part.Name == nil {
			words = append(words, "the default "+part.Type)
		} else {
			words = append(words, part.Type+" '"+*part.Name+"'")
		}
	}
	return strings.Join(words, ", ")
}

func (t *tool) alterQuotas(ctx context.Context, selected []selection, wanted change) error {
	var entry kmsg.AlterClientQuotasRequestEntry
	for _, s := range selected {
		part := kmsg.AlterClientQuotasRequestEntryEntity{Type: s.quota}
		if s.entity != clusterDefault {
			part.Name = &s.entity
		}
		entry.Entity = append(entry.Entity, part)
	}
	for _, key := range slices.Sorted(maps.Keys(wanted.set)) {
		rate, err := strconv.ParseFloat(wanted.set[key], 64)
		if err != nil { // The value is not shown: under a mistyped key it may be a password.
			return fmt.Errorf("%s is not a quota with a number, such as producer_byte_rate=1048576, nor SCRAM-SHA-256 or SCRAM-SHA-512", key)
		}
		entry.Ops = append(entry.Ops, kmsg.AlterClientQuotasRequestEntryOp{Key: key, Value: rate})
	}
	for _, key := range wanted.remove {
		entry.Ops = append(entry.Ops, kmsg.AlterClientQuotasRequestEntryOp{Key: key, Remove: true})
	}
	if err := t.checkQuotasAreSet(ctx, selected, wanted.remove); err != nil {
		return err
	}
	response, err := (&kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{entry}}).RequestWith(ctx, t.cluster)
	if err != nil {
		return err
	}
	for _, result := range response.Entries {
		err = cmp.Or(err, refusal(result.ErrorCode, result.ErrorMessage))
	}
	return err
}

// checkQuotasAreSet refuses to remove what is not there, which a broker would take for a success.
func (t *tool) checkQuotasAreSet(ctx context.Context, selected []selection, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	entries, err := t.quotasOf(ctx, selected)
	for _, entry := range entries {
		for _, rate := range entry.Values {
			keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key == rate.Key })
		}
	}
	if err == nil && len(keys) > 0 {
		return fmt.Errorf("Invalid config(s): %s", strings.Join(keys, ","))
	}
	return err
}
