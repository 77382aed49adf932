package tools_test

import (
	"testing"

	"klamm/test/harness"
)

func TestOnKlamm(t *testing.T) { compareTools(t, harness.Klamm) }
