package juju_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/tests/juju"
)

func TestANewUnitStartsBeforeItJoins(t *testing.T) {
	f := newFixture(t, juju.Options{})
	f.c0.Settle()
	f.c1.Settle()
	f.rel.SetAppBag(f.c, juju.Bag{"k": "v"})
	var seen []string
	f.code = func(c *juju.Context) error {
		seen = append(seen, c.Record.Hook+" "+call(c, "relation-list --format=json -r "+f.r))
		return nil
	}
	f.s0.Settle()
	assert.Equal(t, []string{
		`install exit 2: invalid value "1" for option -r: relation not found`,
		"peer-relation-created []", "out-relation-created []", "leader-elected []", "config-changed []", "start []",
		"out-relation-changed []",
		`out-relation-joined ["c/0"]`, `out-relation-changed ["c/0"]`,
		`out-relation-joined ["c/0","c/1"]`, `out-relation-changed ["c/0","c/1"]`,
	}, seen)
	assert.Contains(t, hooksOf(f.s1, f.s1.Settle()), "leader-settings-changed")
}

func TestHooksOfOneRelationRunByPriorityThenName(t *testing.T) {
	f := settled(t)
	f.rel.SetUnitBag(f.c0, juju.Bag{"k": "v"})
	f.c.AddUnit().Settle()
	f.c.AddUnitNumbered(10).Settle()
	f.rel.SetAppBag(f.c, juju.Bag{"k": "v"})
	f.c1.Remove()
	assert.Equal(t, []string{
		"out-departed c/1", "out-changed", "out-joined c/10", "out-changed c/10", "out-joined c/2", "out-changed c/2", "out-changed c/0",
	}, hooksOf(f.s0, f.s0.Settle()))
}

func TestChangesCoalesce(t *testing.T) {
	f := settled(t)
	f.s0.Pause()
	for _, value := range []string{"1", "2"} {
		f.rel.SetUnitBag(f.c0, juju.Bag{"k": value})
		f.s.SetConfig(map[string]string{"size": value})
		f.Settle()
	}
	f.s.ResetConfig("size")
	passing := f.c.AddUnit()
	f.Settle()
	passing.Remove()
	assert.Empty(t, hooksOf(f.s0, f.Settle()))
	f.s0.Resume()
	assert.Equal(t, []string{"out-changed c/0"}, hooksOf(f.s0, f.Settle()))
}

func TestAJoinedIsAlwaysFollowedByChangedAndDeparted(t *testing.T) {
	f := settled(t)
	u := f.c.AddUnit()
	u.Settle()
	require.Equal(t, "out-relation-joined", f.s0.Step().Hook)
	u.ForceRemove()
	assert.Equal(t, []string{"out-changed c/2", "out-departed c/2"}, hooksOf(f.s0, f.Settle()))
}

func TestOnlyThePeerApplicationBagWakesItsWriter(t *testing.T) {
	f := settled(t)
	exec(f.s0, "relation-set -r "+f.p+" k=v", "relation-set --app -r "+f.r+" k=v")
	assert.Empty(t, hooksOf(f.s0, f.Settle()))
	exec(f.s0, "relation-set --app -r "+f.p+" k=v")
	assert.Equal(t, []string{"peer-changed"}, hooksOf(f.s0, f.Settle()))
	exec(f.s0, "relation-set --app -r "+f.p+" k=v")
	assert.Empty(t, f.Settle())
}

func TestSettleStopsOnALoopAndOnAFailure(t *testing.T) {
	f := settled(t)
	f.code = func(c *juju.Context) error {
		call(c, fmt.Sprintf("relation-set --app -r %s n=%d", f.p, len(f.History)))
		return nil
	}
	assert.Contains(t, refusal(func() { f.UpdateStatus() }), "hook loop")
	f.code = func(*juju.Context) error { return errors.New("boom") }
	assert.Contains(t, refusal(func() { f.Settle() }), "failed: boom")
}

func TestTheSeedDecidesTheOrder(t *testing.T) {
	order := func(seed uint64) string { return fmt.Sprint(newFixture(t, juju.Options{Seed: seed}).Settle()) }
	first := order(1)
	assert.Equal(t, first, order(1))
	assert.NotEqual(t, first, order(2))
}

func TestAnElectionComesBeforeJoinsAndDeposesSilently(t *testing.T) {
	f := settled(t)
	f.c.AddUnit().Settle()
	f.s0.Settle()
	f.s1.Elect()
	assert.Equal(t, "true", exec(f.s1, "is-leader"))
	records := f.Settle()
	assert.Equal(t, []string{"leader-elected", "out-joined c/2", "out-changed c/2"}, hooksOf(f.s1, records))
	assert.Empty(t, hooksOf(f.s0, records))

	f.s0.Elect()
	f.s1.Elect()
	assert.Empty(t, hooksOf(f.s0, f.Settle()))
}

// departures gives what s/0 sees in each departed and broken hook of out.
func departures(f *fixture) []string {
	var seen []string
	f.code = func(c *juju.Context) error {
		if hook, ok := strings.CutPrefix(c.Record.Hook, "out-relation-"); ok && c.Unit == f.s0 {
			seen = append(seen, strings.Join([]string{
				hook, c.Environ()["JUJU_DEPARTING_UNIT"], call(c, "relation-list --format=json"), call(c, "relation-ids --format=json out"), call(c, "is-leader"),
			}, " "))
		}
		return nil
	}
	f.Settle()
	return seen
}

func TestADyingLeaderSeesEveryoneDepart(t *testing.T) {
	f := settled(t)
	f.s0.Remove()
	assert.Equal(t, []string{"peer-departed s/0"}, hooksOf(f.s1, f.s1.Settle()), "others hear first")
	assert.Contains(t, exec(f.s0, "goal-state --format=json"), `"s/0":{"status":"dying"`)
	assert.Equal(t, []string{`departed s/0 ["c/1"] ["out:1"] true`, `departed s/0 [] ["out:1"] true`, `broken  [] ["out:1"] true`}, departures(f))
	ran := hooksOf(f.s0, f.History)
	assert.Equal(t, []string{"stop", "remove"}, ran[len(ran)-2:])
	assert.NotContains(t, ran, "peer-broken")
	assert.True(t, f.s0.Gone())
	assert.Contains(t, hooksOf(f.s1, f.History), "leader-elected")
}

func TestOnlyJuju4HidesARemovedRelationInBroken(t *testing.T) {
	for juju4, ids := range map[bool]string{false: `["out:1"]`, true: "[]"} {
		f := newFixture(t, juju.Options{Juju4: juju4})
		f.Settle()
		f.rel.Remove()
		assert.Equal(t, []string{`departed c/0 ["c/1"] ["out:1"] true`, `departed c/1 [] ["out:1"] true`, "broken  [] " + ids + " true"}, departures(f))
		assert.True(t, f.rel.Gone())
	}
}

func TestANameCanBeDeployedAgainOnceItIsGone(t *testing.T) {
	f := settled(t)
	f.rel.SetUnitBag(f.c0, juju.Bag{"k": "old"})
	f.c.Remove()
	assert.Contains(t, refusal(func() { f.Deploy("c", client, 1) }), "already exists")
	f.Settle()
	f.Deploy("c", client, 1)
	again := f.Relate("s:out", "c:in")
	assert.Equal(t, []string{"out-created", "out-joined c/0", "out-changed c/0"}, hooksOf(f.s0, f.Settle()))
	assert.NotEqual(t, f.rel.ID, again.ID)
	assert.NotContains(t, again.UnitBag(f.Unit("c/0")), "k")
}

func TestAFailedHookBlocksOtherHooksButNotActions(t *testing.T) {
	f := settled(t)
	f.code = func(c *juju.Context) error {
		if c.Record.Hook == "config-changed" {
			return errors.New("boom")
		}
		return nil
	}
	f.s.SetConfig(map[string]string{"size": "4"})
	f.rel.SetUnitBag(f.c0, juju.Bag{"k": "v"})
	for range 2 {
		assert.EqualError(t, f.s0.Step().Err, "boom")
	}
	assert.Empty(t, f.s0.Run("act", nil).Failure)
	assert.True(t, f.s0.InError())
	f.s0.SkipFailedHook()
	assert.Equal(t, []string{"out-changed c/0"}, hooksOf(f.s0, f.s0.Settle()))
}

func TestUpdateStatusWaitsItsTurnAndExecDoesNot(t *testing.T) {
	f := settled(t)
	f.c.AddUnit().Settle()
	var seen []string
	f.code = func(c *juju.Context) error {
		env, err := c.Env()
		seen = append(seen, fmt.Sprint(env.Hook, " ", env.Queued))
		return err
	}
	f.s0.Exec("update-status")
	f.s0.Replay(f.s0.UpdateStatus())
	assert.Equal(t, []string{"update-status false", "out-relation-joined true", "out-relation-changed true", "update-status true", "update-status true"}, seen)
}

func TestUnitsRefreshOneByOneAndBack(t *testing.T) {
	f := settled(t)
	var ranNew []string
	f.s1.HoldCharm()
	f.s.Refresh(f.server.With(func(c *juju.Context) error {
		ranNew = append(ranNew, c.Record.String())
		return nil
	}))
	assert.Equal(t, []string{"update-status"}, hooksOf(f.s1, f.UpdateStatus()))
	assert.Equal(t, []string{"s/0 upgrade-charm", "s/0 config-changed", "s/0 update-status"}, ranNew)
	f.s1.ReleaseCharm()
	f.Settle()
	assert.Equal(t, []string{"s/1 upgrade-charm", "s/1 config-changed"}, ranNew[3:])

	f.s.Refresh(f.server)
	assert.Len(t, f.Settle(), 4)
	assert.Len(t, ranNew, 5)
}

func TestARefreshKeepsTheNameAndTheEndpointsInUse(t *testing.T) {
	noPeers := juju.MustParseCharm("name: server\nprovides: {out: {interface: i}}").With(idle)
	f := settled(t)
	assert.Equal(t, `cannot refresh "server" to "client"`, refusal(func() { f.s.Refresh(client) }))
	assert.Contains(t, refusal(func() { f.s.Refresh(juju.MustParseCharm("name: server")) }), "would break relation")
	f.s.Refresh(noPeers)
	assert.True(t, f.peers.Gone())
	f.Settle()
	f.s.Refresh(f.server)
	assert.Equal(t, []string{"upgrade-charm", "peer-created", "config-changed"}, hooksOf(f.s0, f.Settle())[:3])

	four := newFixture(t, juju.Options{Juju4: true})
	assert.Contains(t, refusal(func() { four.s.Refresh(noPeers) }), "no corresponding peer relation")
}

func TestASubordinateSeesOnlyItsPrincipal(t *testing.T) {
	f := settled(t)
	app := f.Deploy("helper", helper, 0)
	r := f.Relate("s:host", "helper:host")
	f.Settle()
	require.Len(t, app.Units(), 2)
	for _, u := range app.Units() {
		assert.Equal(t, u.Principal().Name, exec(u, fmt.Sprint("relation-list -r ", r.ID)))
		assert.Equal(t, u.Name, exec(u.Principal(), fmt.Sprint("relation-list -r ", r.ID)))
	}
	f.s1.Remove()
	f.Settle()
	assert.Len(t, app.Units(), 1)
	r.Remove()
	f.Settle()
	assert.Empty(t, app.Units())
}

func TestACrossModelConsumerIsAnonymousAndCanBeSuspended(t *testing.T) {
	f := settled(t)
	far := f.Deploy("far", client, 1).Units()[0]
	r := f.RelateAcrossModels("s:out", "far:in")
	name := r.NameOf(far)
	assert.Regexp(t, `^remote-[0-9a-f]{32}/0$`, name)
	joining := []string{"out-created", "out-joined " + name, "out-changed " + name}
	assert.Equal(t, joining, hooksOf(f.s0, f.Settle()))
	assert.NotRegexp(t, "far|remote", exec(f.s0, "goal-state"))
	exec(far, fmt.Sprint("relation-set k=v -r ", r.ID))
	f.Settle()

	r.Suspend()
	assert.Equal(t, []string{"out-departed " + name, "out-broken"}, hooksOf(f.s0, f.Settle()))
	r.Resume()
	assert.Equal(t, joining, hooksOf(f.s0, f.Settle()))
	assert.Equal(t, "v", exec(f.s0, fmt.Sprint("relation-get -r ", r.ID, " k ", name)))
}

func TestSeatedUnitsCostNoHookAndCanLeave(t *testing.T) {
	f := settled(t)
	u := f.rel.Seat(f.c, func(u *juju.Unit) juju.Bag { return juju.Bag{"me": u.Name} })
	assert.Empty(t, f.Settle())
	assert.Equal(t, `["c/0","c/1","c/2"]`, exec(f.s1, "relation-list --format=json -r "+f.r))
	assert.Equal(t, "c/2", exec(f.s1, "relation-get -r "+f.r+" me c/2"))
	u.Remove()
	assert.Equal(t, []string{"out-departed c/2"}, hooksOf(f.s1, f.Settle()))
}

func TestTheModelRefusesWhatJujuRefuses(t *testing.T) {
	f := settled(t)
	for want, do := range map[string]func(){
		"invalid application name": func() { f.Deploy("w-1", client, 1) },
		"relation already exists":  func() { f.Relate("s:out", "c:in") },
		"no relations found":       func() { f.Relate("s:host", "c:in") },
		`has no "nope" relation`:   func() { f.Relate("s:nope", "c:in") },
		"is a subordinate":         func() { f.Deploy("helper", helper, 1) },
		"expected int":             func() { f.s.SetConfig(map[string]string{"size": "big"}) },
		"unknown option":           func() { f.s.SetConfig(map[string]string{"nope": "1"}) },
		"unrecognized resource":    func() { f.s.Attach("nope", "/x") },
		"not a cross-model":        f.rel.Suspend,
	} {
		assert.Contains(t, refusal(do), want)
	}
}

// BenchmarkJoin reports the stand-in's own cost of a hook, which must not grow
// with the number of units.
func BenchmarkJoin(b *testing.B) {
	server := juju.MustParseCharm("name: server\nprovides: {out: {interface: i}}").With(idle)
	for _, units := range []int{50, 5000} {
		b.Run(fmt.Sprint(units), func(b *testing.B) {
			hooks := 0
			for b.Loop() {
				m := juju.NewModel(b, juju.Options{})
				m.Deploy("s", server, 3)
				m.Deploy("c", client, units)
				m.Relate("s:out", "c:in")
				hooks += len(m.Settle())
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(hooks), "ns/hook")
		})
	}
}
