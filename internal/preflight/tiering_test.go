package preflight

import (
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/config"
)

func TestTieredTopicsStandInTheWayOfASwap(t *testing.T) {
	settings, _, err := config.FromMap(map[string]string{"remote.log.storage.system.enable": "true", "klamm.remote.storage.url": "file:///store"})
	require.NoError(t, err)
	facts := Facts{Settings: settings, Topics: map[string]map[string]string{"plain": nil}, WithoutTiering: []string{"1"}}
	require.Empty(t, facts.tiering())

	facts.Topics["orders"] = map[string]string{"remote.storage.enable": "true"}
	require.Equal(t, TieredByKafka, facts.tiering()[0].Kind)
	require.Equal(t, 1, Count(Accept(facts.tiering(), Acceptable), Error), "records would be out of reach")

	facts.TieredByKlamm = []string{"orders"}
	require.Equal(t, TieredByKlamm, facts.tiering()[0].Kind)
	require.Equal(t, 1, Count(facts.tiering(), Error))
}
