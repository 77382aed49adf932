package authn

import (
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/internal/security"
)

// A stranger who asks twice, or compares two names, must not learn which exists.
func TestADecoyLooksLikeAStoredCredential(t *testing.T) {
	mechanism := scramMechanism(security.SCRAMSHA256)
	decoy := mechanism.decoy("nobody")
	require.Regexp(t, `^[0-9a-z]{20,26}$`, string(decoy.Salt))
	require.Equal(t, decoy, mechanism.decoy("nobody"))
	require.NotEqual(t, decoy.Salt, mechanism.decoy("somebody").Salt)
}
