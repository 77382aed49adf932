package interbroker

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

func TestAReleaseStandsForItsLastStep(t *testing.T) {
	for text, name := range map[string]string{
		"2.8": "2.8-IV1", "2.8.2": "2.8-IV1", "3.0": "3.0-IV1", "3.5-IV0": "3.5-IV0", "3.7.1": "3.7-IV4", "3.9": "3.9-IV0",
		"2.8-IV0": "", "2.7": "", "0.10.2": "", "4.0": "", "3.10": "", "3": "", "3.9-IV1": "", "": "",
	} {
		parsed, ok := Parse(text)
		require.Equal(t, name, parsed.Name, text)
		require.Equal(t, name != "", ok, text)
	}
}

// servedBy is what franz-go has recorded of a release.
func servedBy(t *testing.T, release string) (served Served) {
	versions := kversion.FromString(release)
	require.NotNil(t, versions, release)
	versions.EachMaxKeyVersion(func(key, version int16) {
		served = append(served, kmsg.ApiVersionsResponseApiKey{ApiKey: key, MaxVersion: version})
	})
	return served
}

func TestEachReleaseUnderstandsItsRows(t *testing.T) {
	for _, row := range table {
		require.NoError(t, servedBy(t, row.Release()).Check(row), row.Name)
	}
}

func TestAnOlderBrokerIsNamedWithTheStepToTake(t *testing.T) {
	require.ErrorContains(t, servedBy(t, "2.8").Check(Latest()), "set inter.broker.protocol.version=2.8")
	require.ErrorContains(t, servedBy(t, "3.4").Check(Latest()), "set inter.broker.protocol.version=3.4")
	require.ErrorContains(t, servedBy(t, "2.7").Check(table[0]), UpgradeStep)
}
