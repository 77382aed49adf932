package metrics

import (
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/auth"
)

// Rights are one scraper's. The zero value may describe everything.
type Rights struct {
	Authorizer *auth.Authorizer
	Scraper    auth.Subject
}

// namingLabels are the labels whose values are the names of resources.
var namingLabels = map[string]kmsg.ACLResourceType{"topic": kmsg.ACLResourceTypeTopic, "group": kmsg.ACLResourceTypeGroup}

func (r Rights) filter(families []*dto.MetricFamily) []*dto.MetricFamily {
	for _, family := range families {
		family.Metric = slices.DeleteFunc(family.Metric, func(series *dto.Metric) bool { return slices.ContainsFunc(series.Label, r.forbid) })
	}
	return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool { return len(family.Metric) == 0 })
}

func (r Rights) forbid(label *dto.LabelPair) bool {
	kind, names := namingLabels[label.GetName()]
	return names && !r.Authorizer.Allows(r.Scraper, kmsg.ACLOperationDescribe, auth.Resource{Type: kind, Name: label.GetValue()})
}
