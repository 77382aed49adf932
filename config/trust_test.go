package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Without its own list of authorities a listener would trust those of the system.
func TestATrustListThatCannotBeDecryptedStopsTheStart(t *testing.T) {
	for name, stops := range map[string]bool{"ssl.truststore.certificates": true, "ssl.key.password": false} {
		first, stored := broker(t, "password.encoder.secret=first"), map[string]string{"listener.name.plaintext." + name: "in PEM"}
		require.NoError(t, first.Seal(nil, stored))
		require.NoError(t, first.WithOwn(stored).CheckGuards())

		second := broker(t, "password.encoder.secret=second").WithOwn(stored)
		require.Len(t, second.Losses(), 1, name)
		if err := second.CheckGuards(); stops {
			require.ErrorContains(t, err, name)
			require.ErrorContains(t, err, "password.encoder.secret")
		} else {
			require.NoError(t, err)
		}
	}
}
