package scenario_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/lib/webhook"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func (r rig) importFile(content string) map[string]string {
	r.t.Helper()
	r.Leader().WriteFile("/tmp/rows.csv", []byte(content))
	return r.act("import-tokens", juju.Params{"path": "/tmp/rows.csv"})
}

// requireLedgerMoves checks that a revocation and a join both take effect.
func (r rig) requireLedgerMoves() {
	r.t.Helper()
	dead, joiner := r.vm.Worker(0).Tokens, r.vm.Add()
	r.act("revoke-tokens", juju.Params{"unit": "vm/0"})
	r.requireRefused(dead.All()...)
	r.requireServed(r.vm.Worker(0), joiner)
}

func TestNoImportedRowStopsTheLedger(t *testing.T) {
	t.Parallel()
	r, ann := newRig(t, cluster.Options{Units: 2}, 1), annToken.Reveal()
	for _, file := range []string{
		"secret,bob,1001\n", "access_token,eve,9\n", "vm/0,mal,10\n",
		ann + ",big,u1," + strings.Repeat("g", tokenfile.MaxLineBytes-50) + "\n",
		"Password,Login,UID,Groups\n" + ann + ",ann,u1,dev\n",
	} {
		r.importFile(file)
		r.requireLedgerMoves()
	}
	r.requireAccepted(annToken)
	r.requireRefused("Password")
}

func TestALedgerThatHoldsAnUnwritableRowRecovers(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	own := state.Named[struct {
		Key    []byte
		Sealed string
	}]("ledger.json").Get(r.Leader().Host)
	l, err := identity.Open(own.Sealed, own.Key)
	require.NoError(t, err)
	d, random := l.Edit(r.Now(), strings.NewReader("any twelve bytes")), strings.NewReader("a nonce of twelve")
	huge := identity.Subject{User: "big", UID: "u1", Groups: []string{strings.Repeat("g", tokenfile.MaxLineBytes)}}
	require.NoError(t, d.Adopt([]identity.Foreign{{Value: annToken, Subject: huge}}, "import-tokens")[0])
	poisoned, err := d.Finish()
	require.NoError(t, err)
	sealed, err := identity.Seal(poisoned, own.Key, random)
	require.NoError(t, err)
	r.Peers().SetAppBag(r.App, juju.Bag{"muster-ledger": sealed})

	r.requireLedgerMoves()
	r.requireRefused(annToken)
	id := r.list(r.Leader(), juju.Params{"role": "user"})[0].TokenID
	assert.Contains(t, r.CP(1).Status.Message, "left out of the token file, and so refused: "+id)
	r.act("revoke-tokens", juju.Params{"token-id": id})
	assert.NotContains(t, r.CP(1).Status.Message, "left out")
}

func TestAnImportFollowsTheHeaderAndWarnsAsCheckDoes(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 0)
	results := r.importFile("Email,Token,UID,Groups,Desk\nann@example.com," + annToken.Reveal() + ",u1,system:masters,4\n")
	who, _ := r.Leader().Review(annToken)
	assert.Equal(t, "ann@example.com", who.User)
	r.requireRefused("ann@example.com")
	assert.Regexp(t, "line 1: .*not honoured.*: 5", results["warnings"])

	const flo token.Value = "k7Rw2ZpL9vQx4TbN6mHc3JdS"
	r.importFile("token,user,uid,groups,expires_at\n" + flo.Reveal() + ",flo,u6,dev,2020-01-31T12:00:00Z\n")
	r.requireRefused(flo)

	results = r.importFile("Vb5nM8qW2eR7tY4uI9oP1aSd,di,u4,dev,ops\nhunter2,ed,u5,dev\n")
	assert.Equal(t, "2", results["imported"])
	assert.Regexp(t, "(?s)line 1: .*quote.*line 2: .*guess", results["warnings"])
}

func TestARevocationNeedsNoFreeSpaceAndOutlastsAReboot(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 2)
	r.importFile(annRow)
	dead := append(r.vm.Worker(0).All(), annToken)
	for _, cp := range r.ControlPlanes() {
		cp.FillDisk()
	}
	r.act("revoke-tokens", juju.Params{"unit": "vm/0"})
	assert.Equal(t, "cp/1", r.act("user-delete", juju.Params{"name": "ann"})["pending"])
	for _, cp := range r.ControlPlanes() {
		require.NoError(t, os.Remove(cp.Host.Path(webhook.RevokedInMemory)))
		cp.RestartWebhook()
	}
	r.requireRefused(dead...)
	r.requireServed(r.vm.Worker(1))

	for _, cp := range r.ControlPlanes() {
		cp.FreeDisk()
	}
	r.UpdateStatus()
	r.requireRefused(dead...)
	r.requireServed(r.vm.Workers()...)
}

func TestARevocationOutlivesEveryHookToolThatItCanDoWithout(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	dead := r.vm.Worker(0).Tokens
	needed := "action-get is-leader relation-ids relation-get relation-set"
	for _, tool := range r.Tools() {
		if !strings.Contains(needed, tool) {
			r.CP(0).BreakTool(tool, "ERROR connection is shut down")
			r.CP(1).BreakTool(tool, "ERROR connection is shut down")
		}
	}
	require.NoError(t, r.Leader().Run("revoke-tokens", juju.Params{"unit": "vm/0"}).Err)
	require.Error(t, r.CP(1).Step().Err)
	r.requireRefused(dead.All()...)

	for _, tool := range r.Tools() {
		r.CP(0).MendTool(tool)
		r.CP(1).MendTool(tool)
	}
	r.Settle()
	r.requireRefused(dead.All()...)
	r.requireServed(r.vm.Worker(0))
}

func TestOnlyAnActionThatNamesAUnitEndsItsQuarantine(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 2)
	backup := r.Snapshot()
	r.act("revoke-tokens", juju.Params{"unit": "vm/0", "reissue": false})
	for _, attempt := range []struct {
		name string
		try  func()
	}{
		{"all", func() { assert.Equal(t, "vm/0", r.act("rotate-tokens", juju.Params{"all": true})["quarantined"]) }},
		{"its application", func() { r.act("rotate-tokens", juju.Params{"application": "vm"}) }},
		{"a revocation with reissue", func() { r.act("revoke-tokens", juju.Params{"application": "vm"}) }},
		{"a restore", func() { r.Restore(backup) }},
		{"another endpoint", func() { r.vm.RelateTokens() }},
		{"a rename", func() { r.vm.Worker(0).AskForNode("renamed") }},
		{"an election", r.CP(1).Elect},
		{"a new relation", func() {
			r.App.Relations("tokens")[0].Remove()
			r.vm.Relation.Remove()
			r.Settle()
			r.vm.Relate()
		}},
	} {
		attempt.try()
		r.pass(time.Hour)
		assert.Empty(t, r.statesOf("vm/0"), attempt.name)
		assert.Equal(t, "vm/0", r.CP(1).MustRun("list-identities", nil)["quarantined"], attempt.name)
		assert.Regexp(t, "quarantined[^;]*vm/0", r.CP(1).Status.Message, attempt.name)
	}
	r.act("rotate-tokens", juju.Params{"unit": "vm/0"})
	r.requireServed(r.vm.Workers()...)
	assert.NotContains(t, r.CP(1).Status.Message, "quarantined")
}

func TestAUnitThatGoesWhileItsRelationIsSuspendedLosesItsTokens(t *testing.T) {
	t.Parallel()
	for _, leaderHears := range []bool{true, false} {
		r := newRig(t, cluster.Options{Units: 2}, 0)
		far := r.AddRemotePool("far", 2)
		r.Settle()
		gone, name := far.Worker(0), far.Relation.NameOf(far.Worker(0).Unit)
		dead := gone.Tokens
		if !leaderHears {
			r.CP(0).Pause()
		}
		far.Relation.Suspend()
		r.Settle()
		gone.Remove()
		r.Settle()
		far.Relation.Resume()
		r.Settle()
		r.CP(1).Elect()
		r.CP(0).Resume()
		r.UpdateStatus()

		r.requireRefused(dead.All()...)
		r.requireServed(far.Worker(1))
		assert.False(t, strings.Contains(r.tokenFile(), name), "it has been issued others")
	}
}

func TestACutTokenFileRevivesNoExpiredToken(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 0)
	r.importFile("token,user,uid,groups,expires\n" + annToken.Reveal() + ",ann,zz,dev," + r.Now().Add(time.Hour).Format(time.RFC3339) + "\n")
	r.requireAccepted(annToken)
	r.pass(2 * time.Hour)
	whole := r.tokenFile()
	for cut := strings.Index(whole, annToken.Reveal()) + len(annToken) - 1; cut < len(whole); cut += 3 {
		r.Leader().WriteFile(host.TokenFile, []byte(whole[:cut]))
		r.Leader().RestartWebhook()
		r.requireRefused(annToken)
		r.UpdateStatus()
		require.True(t, whole == r.tokenFile(), "cut at byte %d", cut)
	}
}

func TestNoTextThatAnOperatorTypesShowsAToken(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	r.AddEasyRSA()
	r.importFile(annRow)
	ann, start := annToken.Reveal(), len(r.History)
	for _, text := range []string{ann, "see " + ann + ".", r.vm.Worker(0).Kubelet.Reveal()} {
		for action, params := range map[string][]string{
			"rotate-tokens": {"unit", "application"}, "revoke-tokens": {"unit", "application", "token-id"},
			"list-identities": {"unit", "application"}, "user-create": {"name"}, "user-delete": {"name"},
		} {
			for _, param := range params {
				assert.NotEmpty(t, r.Leader().Run(action, juju.Params{param: text}).Failure, "%s %s", action, param)
			}
		}
		for _, param := range []string{"groups", "reason", "ttl"} {
			assert.NotEmpty(t, r.Leader().Run("user-create", juju.Params{"name": "bob", param: text}).Failure, param)
		}
		assert.NotEmpty(t, r.Leader().Run("import-tokens", juju.Params{"path": "/tmp/" + text}).Failure)
		r.App.SetConfig(map[string]string{"token-ttl": text, "token-delivery": text, "pools": "- " + text + ": 1", "channel": text, "default-storage": text})
		r.Settle()
	}
	assert.Equal(t, "0", r.importFile("k7Rw2ZpL9vQx4TbN6mHc3JdS," + ann + ",u2\n")["imported"])
	minted := r.vm.Worker(0).Kubelet
	r.act("revoke-tokens", juju.Params{"unit": "vm/0", "reason": "pasted " + ann + " and " + minted.Reveal()})
	r.requireRefused(minted)

	shown := []any{r.Peers().AppBag(r.App), string(r.CP(1).ReadFile(host.AuditFile)), r.MustRun("list-identities", nil)}
	for _, record := range r.History[start:] {
		if record.Unit.Application == r.App {
			shown = append(shown, record.Calls, record.Logs, record.Statuses, record.Results, record.Failure)
		}
	}
	for _, tok := range []token.Value{annToken, minted} {
		assert.NotContains(t, fmt.Sprint(shown...), tok.Reveal())
	}
}

func TestAWorkersFirstTokensWaitForAdmissionAndAReissueDoesNot(t *testing.T) {
	t.Parallel()
	r := rig{Cluster: cluster.Start(t, cluster.Options{Units: 2, NeverUp: true}), t: t}
	r.vm = r.AddPool("vm", 1)
	r.pass(time.Hour)
	w := r.vm.Worker(0)
	assert.Empty(t, w.All())
	assert.Contains(t, r.Leader().Status.Message, "no tokens for vm/0 until the API server is up")

	r.Admit()
	r.Settle()
	r.requireServed(w)
	r.requireLedgerMoves() // A Bare cluster's API server is down.
}

func TestATokenThatNoUnitCanServeIsNotPublished(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 0)
	r.Leader().FillDisk()
	w := r.vm.Add()
	r.Settle()
	r.pass(time.Hour)
	assert.Empty(t, w.All())

	r.Leader().FreeDisk()
	r.UpdateStatus()
	r.requireServed(w)
}

func TestAQuarantineThatWasKilledIsNoReissue(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	r.Leader().FailCommit()
	require.Error(t, r.Leader().Run("revoke-tokens", juju.Params{"unit": "vm/0", "reissue": false}).Err)
	r.CP(1).Elect()
	r.UpdateStatus()
	assert.Empty(t, r.statesOf("vm/0"))
	r.act("rotate-tokens", juju.Params{"unit": "vm/0"})
	r.requireServed(r.vm.Worker(0))
}

func TestAQuarantineByTokenNamesTheTokensThatLiveOn(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 1)
	w := r.vm.Worker(0).Tokens
	note := r.act("revoke-tokens", juju.Params{"token-id": w.Client.ID(), "reissue": false})["note"]
	assert.Contains(t, note, w.Kubelet.ID())
	assert.NotContains(t, note, w.Client.ID())
}

func TestRevokingAllEndsARowThatCouldNotBeAdopted(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 0)
	r.Leader().FillDisk()
	appendRows(r.Leader(), annRow)
	r.requireAccepted(annToken)
	r.act("revoke-tokens", juju.Params{"all": true})
	r.requireRefused(annToken)
	r.Leader().FreeDisk()
	r.UpdateStatus()
	r.requireRefused(annToken)
}
