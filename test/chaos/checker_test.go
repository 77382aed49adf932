package main

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/kafka"
)

const plain0, plain1, copies0 = plainTopic + "-0", plainTopic + "-1", copiesTopic + "-0"

// in puts one-letter values at the offsets of their places. A dot is a gap.
func in(log, values string) (records []record) {
	for offset, value := range values {
		if value != '.' {
			records = append(records, record{log, kafka.Offset(offset), string(value)})
		}
	}
	return records
}

func did(what op, values string) event {
	return event{Op: what, Client: "c", Records: in(plain0, values)}
}

func found(log, values string) event { return event{Op: opFound, Log: log, Records: in(log, values)} }

func TestCheckerJudges(t *testing.T) {
	audit := event{Op: opAudit}
	commit, committed := event{Op: opCommit, Txn: "t"}, event{Op: opCommitted, Txn: "t"}
	sent, acked := did(opSend, "abc"), did(opAck, "abc")
	written := []event{sent, acked, found(plain0, "abc")}
	open := []event{
		{Op: opSend, Txn: "t", Records: slices.Concat(in(plain0, "a"), in(plain1, "b"))},
		{Op: opAck, Records: slices.Concat(in(plain0, "a"), in(plain1, "b"))},
	}
	then := func(before []event, more ...event) []event { return slices.Concat(before, more) }

	for name, test := range map[string]struct {
		history []event // An audit follows.
		want    []violation
	}{
		"all is well":                   {then(written, did(opRead, "ab"), found(copies0, "a.b")), nil},
		"unanswered writes may be kept": {[]event{sent, did(opAck, "a"), found(plain0, "ac")}, nil},
		"a group may read again":        {then(written, did(opGroupRead, "ab"), did(opGroupRead, ".bc")), nil},
		"a commit":                      {then(open, commit, committed, found(plain0, "a"), found(plain1, "b")), nil},
		"an abort":                      {open, nil},
		"an unanswered commit is kept":  {then(open, commit, found(plain0, "a"), found(plain1, "b")), nil},
		"an unanswered commit is not":   {then(open, commit), nil},

		"an acknowledged record is missing": {[]event{sent, acked, found(plain0, "a.c")}, []violation{lost}},
		"a record that was read is missing": {[]event{sent, did(opAck, "a"), did(opRead, "ab"), found(plain0, "a")}, []violation{lost}},
		"a later audit finds less":          {then(written, audit, acked, event{Op: opFound, Log: plain0, Kept: 2}), []violation{lost}},
		"a commit vanishes":                 {then(open, commit, committed), []violation{lost}},
		"a retry is stored again":           {[]event{sent, acked, found(plain0, "abcb")}, []violation{doubled}},
		"two records change places":         {[]event{sent, did(opAck, "acb"), found(plain0, "acb")}, []violation{reordered}},
		"an offset is given twice":          {[]event{sent, did(opAck, "a"), did(opAck, "b"), found(plain0, "b")}, []violation{twoValues, lost}},
		"a record is made up":               {[]event{sent, acked, found(plain0, "abcx")}, []violation{neverSent}},
		"a record is in another log":        {then(written, found(plain1, "a")), []violation{neverSent}},
		"an abort is visible":               {then(open, found(plain0, "a"), found(plain1, "b")), []violation{abortedRead}},
		"a read comes before the commit":    {then(open, did(opRead, "a"), commit, found(plain0, "a"), found(plain1, "b")), []violation{abortedRead}},
		"half of a transaction is visible":  {then(open, commit, found(plain0, "a")), []violation{torn}},
		"a group jumps ahead":               {then(written, did(opGroupRead, "a.c")), []violation{skipped}},
		"a consumer reads again":            {then(written, did(opRead, "ab"), did(opRead, ".b")), []violation{wentBack}},
		"a copy is made twice":              {then(written, found(copies0, "abb")), []violation{badCopy}},
		"a copy is left out":                {then(written, found(copies0, "ac")), []violation{badCopy}},
		"a copy has no original":            {then(written, found(copies0, "abcc")), []violation{badCopy}},
		"nothing is acknowledged":           {[]event{sent, found(plain0, "abc")}, []violation{noProgress}},
		"nothing more is acknowledged":      {then(written, audit), []violation{noProgress}},
	} {
		t.Run(name, func(t *testing.T) {
			var file bytes.Buffer
			for _, e := range then(test.history, audit) {
				require.NoError(t, json.NewEncoder(&file).Encode(e))
			}
			judge := newChecker()
			require.NoError(t, judge.read(&file))
			got := judge.takeViolations()
			require.ElementsMatch(t, test.want, slices.Collect(maps.Keys(got)), got)
		})
	}
}

func TestCheckerRefusesABrokenHistory(t *testing.T) {
	for history, want := range map[string]string{
		`{"op":"sned"}`:                     `unknown op "sned"`,
		`{"op":"found","log":"a","kept":1}`: "a never had 1 records",
		`{"op":"ack","rec`:                  "unexpected EOF",
	} {
		require.ErrorContains(t, newChecker().read(strings.NewReader(history)), want)
	}
}
