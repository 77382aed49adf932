package configs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/properties"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
)

// change is what --alter asks for.
type change struct {
	set    map[string]string
	remove []string
	// scram is the same change, if it is to credentials.
	scram *credentialChange
}

func (t *tool) change(selected []selection) (change, error) {
	if slices.ContainsFunc(selected, func(s selection) bool { return s.every }) {
		return change{}, errors.New("an entity name or default must be specified with --alter")
	}
	wanted := change{remove: cli.List(strings.Join(t.deleted, ","))}
	var err error
	if t.addedFile == "" {
		wanted.set, err = parseSettings(strings.Join(t.added, ","))
	} else {
		var entries []properties.Entry
		entries, err = properties.ReadFile(t.addedFile)
		wanted.set = properties.Map(entries)
	}
	if err == nil && len(wanted.set)+len(wanted.remove) == 0 {
		err = errors.New("At least one of --add-config, --add-config-file, or --delete-config must be specified with --alter")
	}
	if err == nil {
		wanted.scram, err = wanted.credentials(selected)
	}
	return wanted, err
}

// parseSettings reads "k1=v1,k2=[a,b]". Brackets keep a list's commas in its value.
func parseSettings(text string) (map[string]string, error) {
	settings := map[string]string{}
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		item, _, _ := strings.Cut(text, ",")
		key, _, ok := strings.Cut(item, "=")
		if !ok || strings.TrimSpace(key) == "" {
			return nil, fmt.Errorf(`Invalid entity config %q: all configs to be added must be in the format "key=val". `+
				"A list goes in brackets, as in cleanup.policy=[compact,delete]", item)
		}
		var value string
		if list, bracketed := strings.CutPrefix(strings.TrimSpace(text[len(key)+1:]), "["); bracketed {
			value, text, ok = strings.Cut(list, "]")
			var stray string
			if stray, text, _ = strings.Cut(text, ","); !ok || strings.TrimSpace(stray) != "" {
				return nil, fmt.Errorf("the value of %s starts with [ and does not end with ]", key)
			}
		} else {
			value, text, _ = strings.Cut(text[len(key)+1:], ",")
		}
		settings[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return settings, nil
}

func (t *tool) apply(ctx context.Context, selected []selection, wanted change) (err error) {
	switch {
	case wanted.scram != nil:
		err = t.alterCredentials(ctx, wanted.scram)
	case selected[0].quota != "":
		err = t.alterQuotas(ctx, selected, wanted)
	default:
		err = t.alterSettings(ctx, selected[0], wanted)
	}
	if first := selected[0]; err == nil && first.entity == clusterDefault {
		fmt.Fprintf(t.cmd.OutOrStdout(), "Completed updating default config for %ss in the cluster.\n", first.name)
	} else if err == nil {
		fmt.Fprintf(t.cmd.OutOrStdout(), "Completed updating config for %s %s.\n", first.name, first.entity)
	}
	return err
}

func (t *tool) alterSettings(ctx context.Context, selected selection, wanted change) error {
	if _, err := t.resolve(ctx, selected); err != nil {
		return err
	}
	if err := t.checkNames(ctx, selected, wanted); err != nil {
		return err
	}
	resource := kmsg.NewIncrementalAlterConfigsRequestResource()
	resource.ResourceType, resource.ResourceName = selected.resource, selected.entity
	add := func(op kmsg.IncrementalAlterConfigOp, name string, value *string) {
		config := kmsg.NewIncrementalAlterConfigsRequestResourceConfig()
		config.Op, config.Name, config.Value = op, name, value
		resource.Configs = append(resource.Configs, config)
	}
	for _, name := range slices.Sorted(maps.Keys(wanted.set)) {
		add(kmsg.IncrementalAlterConfigOpSet, name, kmsg.StringPtr(wanted.set[name]))
	}
	for _, name := range wanted.remove {
		add(kmsg.IncrementalAlterConfigOpDelete, name, nil)
	}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = append(request.Resources, resource)
	response, err := request.RequestWith(ctx, t.cluster)
	if err != nil {
		return err
	}
	for _, result := range response.Resources {
		err = cmp.Or(err, refusal(result.ErrorCode, result.ErrorMessage))
	}
	return err
}

func refusal(code int16, message *string) error {
	if err := client.ErrorFor(code, message); err != nil {
		return fmt.Errorf("Nothing was changed: %w", err)
	}
	return nil
}

// checkNames refuses to remove what is not set, or to touch a logger that does
// not exist. A broker would take the first for a success.
func (t *tool) checkNames(ctx context.Context, selected selection, wanted change) error {
	names, what := slices.Clone(wanted.remove), "config(s)"
	if selected.kind == loggers {
		names, what = append(names, slices.Sorted(maps.Keys(wanted.set))...), "broker logger(s)"
	}
	if len(names) == 0 {
		return nil
	}
	described, err := t.cluster.Configs(ctx, selected.resource, selected.entity)
	if err != nil {
		return err
	}
	for _, config := range selected.own(selected.entity, described[selected.entity]) {
		names = slices.DeleteFunc(names, func(name string) bool { return name == config.Name })
	}
	if len(names) > 0 {
		return fmt.Errorf("Invalid %s: %s", what, strings.Join(names, ","))
	}
	return nil
}
