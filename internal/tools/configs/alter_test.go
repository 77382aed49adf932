package configs

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParseSettings(t *testing.T) {
	for text, want := range map[string]map[string]string{
		"a=1":                      {"a": "1"},
		" a = 1 , b= ,":            {"a": "1", "b": ""},
		"a=[0:1,1:2],b=[x=y] ,c=3": {"a": "0:1,1:2", "b": "x=y", "c": "3"},
		"a=b=c,d=[]":               {"a": "b=c", "d": ""},
	} {
		got, err := parseSettings(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for text, want := range map[string]string{
		"cleanup.policy=compact,delete": "A list goes in brackets",
		"=1":                            `in the format "key=val"`,
		"a=[x,y":                        "does not end with ]",
		"a=[x]y,b=1":                    "does not end with ]",
	} {
		_, err := parseSettings(text)
		require.ErrorContains(t, err, want, text)
	}
}
