//go:build full

package tools_test

import (
	"testing"

	"klamm/test/harness"
)

func TestFullToolsOnKafka(t *testing.T) { compareTools(t, harness.Java) }
