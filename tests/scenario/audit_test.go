package scenario_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// event is one object of list-events format=json.
type event struct {
	Time, Event, Holder, Role, Reason, User, Expires, Action string
	Groups                                                   []string
	TokenID                                                  string `json:"token-id"`
	ActionID                                                 string `json:"action-id"`
}

func (r rig) events(cp *cluster.ControlPlane, filter juju.Params) (events []event, results map[string]string) {
	r.t.Helper()
	params := juju.Params{"format": "json"}
	for key, value := range filter {
		params[key] = value
	}
	results = cp.MustRun("list-events", params)
	require.NoError(r.t, json.Unmarshal([]byte(results["events"]), &events))
	require.Equal(r.t, fmt.Sprint(len(events)), results["count"])
	return events, results
}

// newAuditedRig has the CA that a kubeconfig needs.
func newAuditedRig(t *testing.T, options cluster.Options, workers int) rig {
	r := newRig(t, options, workers)
	r.AddEasyRSA()
	r.Settle()
	return r
}

func (r rig) timeNow() string { return r.Now().UTC().Format(time.RFC3339) }

func TestWhoHadAdminAccessOnADayAndWhoGaveIt(t *testing.T) {
	t.Parallel()
	r := newAuditedRig(t, cluster.Options{Units: 2}, 1)
	began := r.timeNow()
	r.Advance(r.Now().UTC().Truncate(day).Add(day + 9*time.Hour).Sub(r.Now()))
	date, morning := r.Now().UTC().Format(time.DateOnly), r.Now().UTC()
	ann := r.act("user-create", juju.Params{"name": "ann", "groups": "system:masters,oncall", "ttl": "2 days", "reason": "incident 7"})
	r.act("user-create", juju.Params{"name": "bob", "groups": "system:masters", "ttl": "1h"})
	r.act("user-create", juju.Params{"name": "dev"})
	r.Advance(2 * time.Hour)
	noon := r.timeNow()
	r.Advance(time.Hour)
	r.vm.Worker(0).Remove()
	r.MustRun("user-delete", juju.Params{"name": "ann"})
	unsettled, _ := r.events(r.Leader(), juju.Params{"holder": "ann"})
	r.Settle()
	r.Advance(day)
	r.act("user-create", juju.Params{"name": "eve", "groups": "system:masters"})

	story, results := r.events(r.CP(1), juju.Params{"holder": "ann"})
	require.Len(t, story, 2)
	assert.Equal(t, event{
		Time: morning.Format(time.RFC3339), Event: "issued", Holder: "ann", Role: "user", Reason: "created: incident 7", User: "ann",
		Groups: []string{"system:masters", "oncall"}, Expires: ann["expires"], TokenID: ann["token-id"], Action: "user-create", ActionID: story[0].ActionID,
	}, story[0])
	assert.Equal(t, []string{"revoked", "user-delete", "ann"}, []string{story[1].Event, story[1].Action, story[1].User})
	assert.NotContains(t, []string{"", story[1].ActionID}, story[0].ActionID)
	assert.Equal(t, story, unsettled, "what the next hook will log is listed already")
	assert.Equal(t, []string{"intact", began}, []string{results["integrity"], results["known-since"]})

	worker, _ := r.events(r.CP(1), juju.Params{"holder": "vm", "group": "system:nodes"})
	require.Len(t, worker, 3)
	for _, e := range worker {
		assert.Equal(t, []string{worker[0].User, ""}, []string{e.User, e.ActionID}, "no action had a part in this")
		assert.Contains(t, e.User, "system:node:")
	}
	for want, filter := range map[int]juju.Params{
		3: {"since": date, "until": date, "group": "system:masters"}, 1: {"since": "12h"}, 2: {"token-id": ann["token-id"]}, 0: {"holder": "an"},
	} {
		picked, _ := r.events(r.CP(0), filter)
		assert.Len(t, picked, want, filter)
	}

	holders := func(filter juju.Params) (names []string) {
		for _, e := range r.list(r.CP(1), filter) {
			names = append(names, e.Holder)
		}
		return names
	}
	assert.Equal(t, []string{"ann", "bob", "cp/0", "cp/1"}, holders(juju.Params{"at": date, "group": "system:masters"}))
	assert.Equal(t, []string{"ann", "dev"}, holders(juju.Params{"at": noon, "role": "user"}), "bob's has expired")
	assert.Equal(t, []string{"dev"}, holders(juju.Params{"at": "1h", "role": "user"}))
	assert.Equal(t, []string{"vm/0", "vm/0", "vm/0"}, holders(juju.Params{"at": noon, "unit": "vm/0"}))
	assert.Regexp(t, `\nann +user +`+ann["token-id"]+` +active +\S+ +`+story[0].ActionID+` `, r.MustRun("list-identities", juju.Params{"at": date})["identities"])

	r.fails(r.CP(1), "list-identities", juju.Params{"at": "2001-01-01"}, "knows back to "+began)
	r.fails(r.CP(1), "list-identities", juju.Params{"at": "2999-01-01"}, "has yet to come")
	r.fails(r.CP(1), "list-identities", juju.Params{"at": "03/04/2026"}, "such as 2026-03-04")
	r.fails(r.CP(1), "list-events", juju.Params{"since": 36}, "36h for hours")
	r.fails(r.CP(1), "list-events", juju.Params{"since": "1h", "until": "2h"}, "swap them")
	r.fails(r.CP(1), "list-events", juju.Params{"token-id": r.Leader().Rows()[0].Token.Reveal()}, "looks like a whole token")
}

func TestAListingOfThePastIsWhatTheListingWasThen(t *testing.T) {
	t.Parallel()
	r := newAuditedRig(t, cluster.Options{Units: 2}, 2)
	summary := func(filter juju.Params) (rows []string) {
		for _, e := range r.list(r.CP(0), filter) {
			rows = append(rows, fmt.Sprint(e.Holder, e.Application, e.Role, e.User, e.Groups, e.TokenID, e.State, e.Issued, e.Expires))
		}
		return rows
	}
	then := map[string][]string{}
	for _, change := range []func(){
		func() { r.act("user-create", juju.Params{"name": "ci", "groups": "deploy"}) },
		func() { r.CP(1).Pause(); r.act("rotate-tokens", juju.Params{"unit": "vm/0"}) },
		func() { r.CP(1).Resume(); r.act("rotate-tokens", juju.Params{"user": "ci"}) },
		func() { r.finishRotation(r.vm.Worker(0)) },
		func() { r.vm.Worker(1).Ask(map[string]string{"kubelet_user": "system:node:renamed"}); r.Settle() },
		func() { r.act("revoke-tokens", juju.Params{"all": true}) },
	} {
		r.Advance(time.Second)
		change()
		then[r.timeNow()] = summary(nil)
	}
	for at, want := range then {
		assert.ElementsMatch(t, want, summary(juju.Params{"at": at}), at)
	}
}

func TestTheTrailOutlivesEveryUnit(t *testing.T) {
	t.Parallel()
	r := newAuditedRig(t, cluster.Options{}, 1)
	r.act("user-create", juju.Params{"name": "ann", "groups": "system:masters"})
	then := r.timeNow()
	r.Advance(time.Hour)
	r.act("user-delete", juju.Params{"name": "ann"})
	for n := range 3 {
		r.Advance(time.Hour)
		heir := r.AddControlPlane()
		r.Settle()
		want, _ := r.events(r.CP(n), nil)
		r.CP(n).Remove()
		r.Settle()
		got, results := r.events(heir, nil)
		require.Greater(t, len(got), len(want))
		assert.Equal(t, want, got[:len(want)])
		assert.Equal(t, "intact", results["integrity"], results["warning"])
		assert.Less(t, len(r.Peers().UnitBag(heir.Unit)["muster-trail"]), 20, "no piece stays in the databag")
	}
	assert.Equal(t, "ann", r.list(r.Leader(), juju.Params{"at": then, "role": "user"})[0].Holder)
	r.UpdateStatus()
	assert.Empty(t, cluster.Changes(r.UpdateStatus()...))
}

func TestANewUnitGetsTheTrailThoughAPeerIsDown(t *testing.T) {
	t.Parallel()
	r := newAuditedRig(t, cluster.Options{Units: 2}, 1)
	r.CP(1).Elect()
	r.Settle()
	r.CP(0).Pause()
	heir := r.AddControlPlane()
	r.Settle()
	r.pass(3 * time.Minute)
	want, _ := r.events(r.CP(1), nil)
	got, _ := r.events(heir, nil)
	assert.Equal(t, want, got)
}

func TestAChangedLineIsReportedAndTheRestStillListed(t *testing.T) {
	t.Parallel()
	r := newAuditedRig(t, cluster.Options{Units: 2}, 1)
	r.act("user-create", juju.Params{"name": "ann", "groups": "system:masters"})
	r.act("user-create", juju.Params{"name": "bob"})
	lines := slices.Collect(strings.Lines(string(r.CP(1).ReadFile(host.AuditFile))))
	r.CP(1).WriteFile(host.AuditFile, []byte(strings.Join(slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, `"ann"`) }), "")))
	r.act("user-delete", juju.Params{"name": "bob"})

	whole, results := r.events(r.CP(0), nil)
	assert.Equal(t, "intact", results["integrity"])
	assert.True(t, slices.ContainsFunc(r.History, func(record *juju.Record) bool { return strings.Contains(fmt.Sprint(record.Logs), results["head"]) }))
	rest, results := r.events(r.CP(1), nil)
	assert.Len(t, rest, len(whole)-1)
	assert.Equal(t, "broken", results["integrity"])
	assert.Contains(t, results["warning"], "lines were removed")
	assert.Equal(t, "broken", r.CP(1).MustRun("list-identities", juju.Params{"at": "now"})["integrity"])
}

func TestATrailOfTheFirstReleaseIsReadAndCarriedOn(t *testing.T) {
	t.Parallel()
	r := newAuditedRig(t, cluster.Options{}, 0)
	r.act("user-create", juju.Params{"name": "ann", "groups": "system:masters"})
	then := r.timeNow()
	r.Advance(time.Hour)
	r.act("user-delete", juju.Params{"name": "ann"})
	var old string
	for line := range strings.Lines(string(r.Leader().ReadFile(host.AuditFile))) {
		start, _, _ := strings.Cut(line, `,"user":`)
		old += start + "}\n"
	}
	r.Leader().WriteFile(host.AuditFile, []byte(old))
	_, err := r.Leader().Host.Remove(host.StateDir + "/audit-head.json")
	require.NoError(t, err)
	want, results := r.events(r.Leader(), nil)
	assert.Len(t, want, strings.Count(old, "\n"))
	assert.Equal(t, "unchecked", results["integrity"])

	heir := r.AddControlPlane()
	r.Settle()
	got, results := r.events(heir, nil)
	assert.Equal(t, want, got[:len(want)])
	assert.Equal(t, "intact", results["integrity"], results["warning"])
	admins := r.list(heir, juju.Params{"at": then, "role": "user", "group": "system:masters"})
	require.Len(t, admins, 1)
	assert.Equal(t, []string{"ann", "created; its user and groups were not recorded"}, []string{admins[0].Holder, admins[0].Note})
}
