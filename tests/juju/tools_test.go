package juju_test

import (
	"strings"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/tests/juju"
)

func TestWhatAFollowerIsTold(t *testing.T) {
	f := settled(t)
	f.rel.SetAppBag(f.s, juju.Bag{"k": "ours"})
	f.rel.SetAppBag(f.c, juju.Bag{"k": "theirs"})
	f.peers.SetAppBag(f.s, juju.Bag{"k": "shared"})
	f.rel.SetUnitBag(f.s0, juju.Bag{"k": "sibling"})
	f.s.Attach("blob", "/some/blob")
	for line, want := range map[string]string{
		"relation-get -r 1 --app k c":                             "theirs",
		"relation-get -r anything:0 --app k s":                    "shared",
		"relation-get -r 1 k s/0":                                 "sibling",
		"relation-get -r 1 --format=json x c/0":                   "null",
		"relation-get -r 1 --app k s":                             "exit 1: permission denied",
		"relation-get -r 0 - c/0":                                 "exit 1: permission denied",
		"relation-get -r 1 - c/9":                                 `exit 1: cannot read settings for unit "c/9" in relation "c:in s:out": unit "c/9": settings not found`,
		"relation-get -r 1 - c":                                   `exit 2: expected unit name, got application name "c"`,
		"relation-list":                                           "exit 2: no relation id specified",
		"relation-list -r 1 --app":                                "c",
		"relation-ids --format=json nope":                         "[]",
		"relation-set -r 1 --app k=v":                             "exit 1: cannot write relation settings",
		"status-set --application active":                         "exit 1: this unit is not the leader",
		"status-set active -ready":                                "exit 2: option provided but not defined: -r",
		"status-set error":                                        `exit 2: invalid status "error", expected one of [maintenance blocked waiting active]`,
		"leader-set k=v":                                          "exit 1: cannot write leadership settings: cannot write settings: not the leader",
		"secret-add key=v":                                        "exit 1: this unit is not the leader",
		"config-get --format=json":                                `{"size":3}`,
		"config-get --format=json --all":                          `{"name":null,"size":3}`,
		"leader-get --format=json":                                "{}",
		"network-get nope":                                        `exit 1: no network config found for binding "nope"`,
		"unit-get nope":                                           `exit 2: unknown setting "nope"`,
		"open-port http":                                          `exit 2: invalid port "http": strconv.Atoi: parsing "http": invalid syntax`,
		"resource-get blob":                                       "/some/blob",
		"resource-get blob extra":                                 `exit 2: unrecognized args: ["extra"]`,
		"juju-log " + strings.Repeat("x", hooktool.MaxArgument+1): "exit -1: argument list too long",
	} {
		assert.Equal(t, want, exec(f.s1, line), "%.60s", line)
	}
}

func TestJuju4HasNoLeaderSettings(t *testing.T) {
	f := newFixture(t, juju.Options{Juju4: true})
	assert.NotContains(t, hooksOf(f.s1, f.Settle()), "leader-settings-changed")
	assert.Contains(t, exec(f.s0, "leader-get"), "exit 127")
	assert.NotContains(t, f.Tools(), "leader-set")
}

func TestRelationSetReadsYAMLAndNotJSON(t *testing.T) {
	f := settled(t)
	f.s0.ExecFunc(func(c *juju.Context) error {
		for _, document := range []string{"{\"k\": \"\x7f\"}", `{"k": "\/"}`, `{"k": "\ud83d\ude00"}`, `{"k": {"nested": "v"}}`} {
			_, err := c.Run("relation-set", []byte(document), "-r", f.r, "--file", "-")
			assert.Error(t, err, document)
		}
		return nil
	})
}

func TestAJoinedUnitsBagIsCachedUntilItsChangedHook(t *testing.T) {
	f := settled(t)
	read := "relation-get -r " + f.r + " --format=json k c/0"
	require.Equal(t, "null", exec(f.s0, read))
	f.rel.SetUnitBag(f.c0, juju.Bag{"k": "v"})
	assert.Equal(t, "null", exec(f.s0, read))
	assert.Equal(t, `"v"`, exec(f.s1, read), "s/1 had not read it")
	f.Settle()
	assert.Equal(t, `"v"`, exec(f.s0, read))
	f.c0.Remove()
	f.Settle()
	assert.Equal(t, `"v"`, exec(f.s0, read), "a departed unit's bag stays")
}

// writeEverything makes five calls, and then returns result.
func writeEverything(f *fixture, result error) {
	f.code = func(c *juju.Context) error {
		for _, line := range []string{"status-set active", "secret-add key=v", "relation-set --app -r 1 k=v", "relation-set -r 1 k=v", "open-port 1/tcp"} {
			call(c, line)
		}
		return result
	}
	f.s.SetConfig(map[string]string{"size": "4"})
}

func TestWhatCommitsWhen(t *testing.T) {
	boom := errors.New("boom")
	for name, test := range map[string]struct {
		result        error
		run           func(*fixture) *juju.Record
		secrets, bags bool
	}{
		"exit 0":            {nil, func(f *fixture) *juju.Record { return f.s0.Step() }, true, true},
		"exit 1":            {boom, func(f *fixture) *juju.Record { return f.s0.Step() }, false, false},
		"action that fails": {boom, func(f *fixture) *juju.Record { return f.s0.Run("act", nil) }, false, false},
		"exec that fails":   {boom, func(f *fixture) *juju.Record { return f.s0.Exec("start") }, true, true},
		"killed":            {nil, func(f *fixture) *juju.Record { f.s0.KillAtCall(5); return f.s0.Step() }, false, false},
		"failed commit":     {nil, func(f *fixture) *juju.Record { f.s0.FailCommit(); return f.s0.Step() }, true, false},
		"deposed": {nil, func(f *fixture) *juju.Record {
			f.s0.AtCall(4, func(*juju.Context) { f.s1.Elect() })
			return f.s0.Step()
		}, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := settled(t)
			writeEverything(f, test.result)
			record := test.run(f)
			assert.Equal(t, name == "exit 0", record.Err == nil)
			assert.Equal(t, hooktool.Active, f.s0.Status.State)
			assert.Equal(t, test.secrets, len(f.Secrets()) == 1)
			assert.Equal(t, test.bags, f.rel.AppBag(f.s)["k"] == "v")
			assert.Equal(t, test.bags, f.rel.UnitBag(f.s0)["k"] == "v")
			assert.Equal(t, test.bags, len(f.s0.OpenPorts()) == 1)
		})
	}
}

func TestSettleRetriesAKilledHook(t *testing.T) {
	f := settled(t)
	writeEverything(f, nil)
	f.s0.KillAtCall(3)
	records := f.s0.Settle()
	require.Equal(t, []string{"config-changed", "config-changed"}, hooksOf(f.s0, records))
	assert.Len(t, records[0].Calls, 2)
	assert.Len(t, records[1].Writes, 4)
	assert.Equal(t, 2, records[1].Count("relation-set"))
}

func TestADeposedLeaderLosesItsUnitBagWriteToo(t *testing.T) {
	f := settled(t)
	f.s0.AtCall(3, func(*juju.Context) { f.s1.Elect() })
	assert.Contains(t, exec(f.s0, "relation-set -r 1 k=v", "relation-set --app -r 1 k=v", "is-leader"), "is not leader")
	assert.NotContains(t, f.rel.UnitBag(f.s0), "k")

	f.s0.AtCall(2, func(*juju.Context) { f.s0.Elect() })
	assert.Equal(t, "false", exec(f.s0, "is-leader", "is-leader"), "one false answer holds")
}

func TestABrokenToolFailsUntilItIsMended(t *testing.T) {
	f := settled(t)
	f.s0.BreakTool("goal-state", "no luck")
	assert.Equal(t, "exit 1: no luck", exec(f.s0, "goal-state"))
	f.s0.MendTool("goal-state")
	assert.Contains(t, exec(f.s0, "goal-state"), "c/1")
}

func TestOpenedPortsShowsTheHooksOwnChanges(t *testing.T) {
	f := settled(t)
	assert.Equal(t, `["1/tcp"]`, exec(f.s0, "open-port 1/tcp", "opened-ports --format=json"))
	assert.Equal(t, "[]", exec(f.s0, "close-port 1/tcp", "opened-ports --format=json"))
}

func TestAHookIsNoAction(t *testing.T) {
	f := settled(t)
	var answer string
	f.code = func(c *juju.Context) error { answer = call(c, "action-get"); return nil }
	f.s0.UpdateStatus()
	assert.Equal(t, "exit 1: not running an action", answer)
	assert.Empty(t, exec(f.s0, "action-log hello"), "but juju exec is one")
}

func TestActions(t *testing.T) {
	f := settled(t)
	var answers []string
	f.code = func(c *juju.Context) error {
		for _, line := range []string{"action-get --format=json", "action-set c/0=v", "action-set a.stdout=v", "action-set a.b-c=v", "action-fail no", "relation-set -r 1 k=v"} {
			answers = append(answers, call(c, line))
		}
		return nil
	}
	assert.Contains(t, f.s0.Run("nope", nil).Failure, "not defined")
	assert.Contains(t, f.s0.Run("act", juju.Params{"dry": "yes"}).Failure, "validation failed")
	assert.Contains(t, f.s0.Run("act", juju.Params{"extra": 1}).Failure, "validation failed")
	require.Empty(t, answers)

	record := f.s0.Run("act", juju.Params{"who": "ann"})
	assert.JSONEq(t, `{"dry": true, "who": "ann"}`, answers[0])
	assert.Contains(t, answers[1], "exit 2")
	assert.Contains(t, answers[2], "reserved")
	assert.Equal(t, map[string]string{"a.b-c": "v"}, record.Results)
	assert.Equal(t, "no", record.Failure)
	assert.Equal(t, "v", f.rel.UnitBag(f.s0)["k"], "action-fail still commits")
	assert.False(t, f.s0.InError())
}

func TestRestoreBringsOldDataBackWithItsHooks(t *testing.T) {
	f := settled(t)
	uri := exec(f.s0, "relation-set --app -r 0 k=old", "secret-add key=old")
	backup := f.Snapshot()
	for range 2 {
		exec(f.s0, "relation-set --app -r 0 k=new", "secret-set "+uri+" key=new", "secret-add --label later key=v")
		f.s.SetConfig(map[string]string{"size": "4"})
		f.Settle()

		f.Restore(backup)
		assert.Equal(t, []string{"config-changed", "peer-changed"}, hooksOf(f.s1, f.Settle()))
		assert.Equal(t, "old", f.peers.AppBag(f.s)["k"])
		require.Len(t, f.Secrets(), 1)
		assert.Equal(t, "old", f.Secrets()[0].Content["key"])
	}
}
