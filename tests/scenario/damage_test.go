package scenario_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

const ledgerCopy = host.StateDir + "/ledger.json"

func TestADamagedTokenFileIsRebuiltWithTheSameTokens(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(whole string) string{
		"emptied":   func(string) string { return "" },
		"zeroed":    func(whole string) string { return strings.Repeat("\x00", len(whole)) },
		"truncated": func(whole string) string { return whole[:len(whole)/2] },
		"deleted":   nil,
	} {
		r := newRig(t, cluster.Options{Units: 2}, 2)
		whole := r.tokenFile()
		for _, cp := range r.ControlPlanes() {
			if damage == nil {
				require.NoError(t, os.Remove(cp.Host.Path(host.TokenFile)))
			} else {
				cp.WriteFile(host.TokenFile, []byte(damage(whole)))
			}
		}
		r.requireServed(r.vm.Workers()...)

		r.UpdateStatus()
		assert.True(t, whole == r.tokenFile(), name)
		r.requireSameFiles()
		assert.Contains(t, r.CP(1).Status.Message, "token file", name)
		r.pass(day)
		assert.NotContains(t, r.CP(1).Status.Message, "token file", name)
	}
}

func TestARestoredTokenFileRevivesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	backup, dead := r.tokenFile(), r.vm.Worker(0).Tokens
	r.act("revoke-tokens", juju.Params{"unit": "vm/0"})
	current := r.tokenFile()
	for _, cp := range r.ControlPlanes() {
		cp.WriteFile(host.TokenFile, []byte(backup))
		cp.RestartWebhook()
	}
	r.requireRefused(dead.All()...)

	r.UpdateStatus()
	r.requireRefused(dead.All()...)
	assert.True(t, current == r.tokenFile())
	assert.Contains(t, r.CP(1).Status.Message, "the token file was rolled back")
}

func TestRestoredJujuDataRevivesNothing(t *testing.T) {
	t.Parallel()
	for _, delivery := range []string{"databag", "secrets"} {
		r := newRig(t, cluster.Options{Units: 3, Config: map[string]string{"token-delivery": delivery}}, 2)
		backup, dead := r.Snapshot(), r.vm.Worker(0).Tokens
		r.act("revoke-tokens", juju.Params{"unit": "vm/0"})
		current := r.tokenFile()

		r.AfterHook(func(*juju.Record) { r.requireRefused(dead.All()...) })
		r.Restore(backup)
		r.Settle()
		assert.Contains(t, r.Leader().Status.Message, "Juju's data was rolled back")
		assert.True(t, current == r.tokenFile())
		r.requireSameFiles()
		r.requireServed(r.vm.Workers()...)
	}
}

func TestARestoreUndoesNoRename(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 2)
	holder, rival := r.vm.Worker(0), r.vm.Worker(1)
	backup := r.Snapshot()
	holder.AskForNode("shared")
	r.Settle()
	rival.AskForNode("shared")
	r.Settle()
	held := holder.Tokens

	holder.Pause() // The leader reads its old request before it can write the new one again.
	r.AfterHook(func(*juju.Record) { r.requireAccepted(held.All()...) })
	r.Restore(backup)
	r.pass(9 * time.Minute)
	holder.Resume()
	r.Settle()
	r.pass(time.Hour)
	r.requireServed(holder)
	assert.Contains(t, r.Leader().Status.Message, "node name shared is held by vm/0")
}

func TestARestoreUndoesNoRenameHoweverLongTheAgentIsDown(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	w := r.vm.Worker(0)
	w.AskForNode("first")
	r.Settle()
	backup := r.Snapshot()
	w.AskForNode("second")
	r.Settle()
	held := w.Tokens

	w.Pause()
	r.Restore(backup)
	r.pass(time.Hour)
	r.CP(1).Elect()
	r.pass(day)
	r.requireAccepted(held.All()...)
	assert.Contains(t, r.Leader().Status.Message, "a restore may have put back the former name that vm/0 asks for")

	w.Resume()
	r.UpdateStatus()
	r.requireServed(w)
	w.AskForNode("first") // It has said its own name again since, so this is meant.
	r.UpdateStatus()
	who, _ := r.Leader().Review(w.Kubelet)
	assert.Equal(t, "system:node:first", who.User)
}

func TestAWorkerThatARestoreLeavesAsleepIsWokenToAskAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 1)
	w, bystander := r.vm.Worker(0), r.AddPool("metal", 1).Worker(0)
	r.Settle()
	backup := r.Snapshot()
	w.AskForNode("renamed")
	r.AddControlPlane()
	r.Settle()
	r.CP(0).Remove() // The backup has no databag of the new leader's, so the workers see no change.
	r.Settle()
	held, restarts := w.Tokens, bystander.Restarts

	r.AfterHook(func(*juju.Record) { r.requireAccepted(held.All()...) })
	r.Restore(backup)
	r.Settle()
	r.pass(time.Hour)
	r.requireServed(w)
	assert.Equal(t, restarts, bystander.Restarts, "no request of its pool was put back")
}

func TestALeaderThatMissedARenameTakesItUpAfterARestore(t *testing.T) {
	t.Parallel()
	for _, newerThanBackup := range []bool{false, true} {
		r := newRig(t, cluster.Options{Units: 2}, 2)
		w, backup := r.vm.Worker(0), r.Snapshot()
		if newerThanBackup {
			r.act("revoke-tokens", juju.Params{"unit": "vm/1"})
		}
		r.CP(0).Pause()
		r.CP(1).Elect()
		r.Settle()
		w.AskForNode("renamed")
		r.Settle()
		r.pass(3 * time.Minute)
		r.pass(3 * time.Minute)
		who, _ := r.CP(1).Review(w.Kubelet)
		require.Equal(t, "system:node:renamed", who.User)

		r.Restore(backup)
		r.CP(0).Elect()
		r.CP(0).Resume()
		r.Settle()
		r.UpdateStatus()
		r.requireServed(w)
	}
}

func TestARenameJustAfterARestoreIsTakenUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 2)
	backup := r.Snapshot()
	r.act("revoke-tokens", juju.Params{"unit": "vm/1"})
	r.Restore(backup)
	r.Settle()

	w, joiner := r.vm.Worker(0), r.vm.Add()
	old := w.Kubelet
	w.AskForNode("renamed")
	r.Settle()
	r.requireServed(joiner)
	r.requireAccepted(old)
	r.pass(10 * time.Minute)
	r.requireServed(w)
	r.requireRefused(old)
}

func TestASecretThatARestoreBringsBackIsRemovedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Config: map[string]string{"token-delivery": "secrets"}}, 2)
	backup := r.Snapshot()
	r.vm.Worker(0).Remove()
	r.Settle()
	r.Restore(backup)
	require.Len(t, r.Secrets(), 3)
	r.UpdateStatus()
	assert.Len(t, r.Secrets(), 2, "the ledger's key, and the secret of vm/1")
	r.requireServed(r.vm.Worker(1))
}

func TestALeaderThatMissedARevocationLearnsOfItAfterARestore(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	backup, dead := r.Snapshot(), r.vm.Worker(0).Tokens
	r.CP(1).Pause()
	r.act("revoke-tokens", juju.Params{"unit": "vm/0"})
	r.Restore(backup)
	r.CP(1).Elect()
	r.CP(1).Resume()
	r.AfterHook(func(*juju.Record) { require.False(t, r.CP(0).Accepts(dead.Kubelet)) })
	r.Settle()
	r.requireRefused(dead.All()...)
	r.requireServed(r.vm.Worker(0))
	r.requireSameFiles()
}

func TestAFullDiskLeavesTheOldFileAndSaysSo(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 2)
	leader, before, dead := r.CP(0), r.tokenFile(), r.vm.Worker(0).Tokens
	leader.FillDisk()
	results := r.act("revoke-tokens", juju.Params{"unit": "vm/0"})
	assert.Equal(t, "cp/1", results["pending"])
	assert.True(t, before == r.tokenFile())
	assert.Equal(t, hooktool.Blocked, leader.Status.State)
	assert.Regexp(t, "keeps its last token file.*no space left", leader.Status.Message)
	r.requireRefused(dead.All()...)

	leader.FreeDisk()
	r.UpdateStatus()
	r.requireRefused(dead.All()...)
	r.requireServed(r.vm.Workers()...)
}

func TestALedgerThatCannotBeOpenedBlocksAndIsNeverReplaced(t *testing.T) {
	t.Parallel()
	for sealed, why := range map[string]string{"3:AAAA": "newer release", "1:AAAA": "damaged"} {
		r := newRig(t, cluster.Options{Units: 2}, 1)
		before := r.tokenFile()
		r.Peers().SetAppBag(r.App, juju.Bag{"muster-ledger": sealed})
		joining := r.vm.Add()
		r.Settle()
		for _, cp := range r.ControlPlanes() {
			assert.Equal(t, hooktool.Blocked, cp.Status.State)
			assert.Contains(t, cp.Status.Message, why)
		}
		assert.True(t, before == r.tokenFile())
		assert.Equal(t, sealed, r.Peers().AppBag(r.App)["muster-ledger"])
		r.requireServed(r.vm.Worker(0))
		r.fails(r.Leader(), "rotate-tokens", juju.Params{"all": true}, why)
		if why != "damaged" {
			continue
		}

		cure := regexp.MustCompile(`juju exec -u cp/leader -- (relation-set) (-r \S+ --app muster-ledger=)`).FindStringSubmatch(r.Leader().Status.Message)
		require.NotNil(t, cure, r.Leader().Status.Message)
		r.Leader().ExecFunc(func(c *juju.Context) error {
			_, err := c.Run(cure[1], nil, strings.Fields(cure[2])...)
			return err
		})
		r.Settle()
		r.requireServed(r.vm.Worker(0), joining)
	}
}

func TestALostLedgerIsNeverStartedAfresh(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	before, saved := r.tokenFile(), r.CP(1).ReadFile(ledgerCopy)
	r.Peers().SetAppBag(r.App, juju.Bag{"muster-ledger": ""})
	for _, file := range []string{ledgerCopy, host.TokenFile} {
		require.NoError(t, os.Remove(r.CP(0).Host.Path(file)))
	}
	r.Settle()
	assert.Contains(t, r.CP(0).Status.Message, "cannot find the ledger")
	assert.Empty(t, r.Peers().AppBag(r.App)["muster-ledger"])

	r.CP(0).WriteFile(ledgerCopy, saved)
	r.UpdateStatus()
	assert.True(t, before == r.tokenFile())
	r.requireServed(r.vm.Worker(0))
}

func TestALostKeyOrCopyIsMadeAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	r.CP(1).WriteFile(ledgerCopy, []byte("{"))
	r.UpdateStatus()
	assert.True(t, string(r.CP(0).ReadFile(ledgerCopy)) == string(r.CP(1).ReadFile(ledgerCopy)))

	r.RemoveSecret(r.Secrets()[0].URI)
	r.AddControlPlane()
	r.Settle()
	r.Leader().UpdateStatus()
	r.UpdateStatus()
	r.requireSameFiles()
}

func TestAHookKilledAnywhereLosesNothing(t *testing.T) {
	long(t)
	t.Parallel()
	killers := map[string]func(cp *cluster.ControlPlane, n int){
		"at a hook-tool call": func(cp *cluster.ControlPlane, n int) { cp.KillAtCall(n) },
		"in a write":          func(cp *cluster.ControlPlane, n int) { cp.KillAtStep(n) },
	}
	for name, arm := range killers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := 1
			for killEveryHookOnce(t, func(cp *cluster.ControlPlane) { arm(cp, n) }) > 0 {
				n++
			}
			assert.Greater(t, n, 10)
		})
	}
}

// killEveryHookOnce runs a cluster's life with the first try of each hook
// killed, and returns how many died.
func killEveryHookOnce(t *testing.T, arm func(*cluster.ControlPlane)) (killed int) {
	options := cluster.Options{Units: 2, Unwatched: true, Config: map[string]string{"token-delivery": "secrets"}}
	r := rig{Cluster: cluster.Deploy(t, options), t: t}
	last := map[*juju.Unit]string{}
	r.AfterHook(func(record *juju.Record) {
		if record.Unit.Application != r.App {
			return
		}
		cp := r.On(record.Unit)
		if record.Killed {
			killed++
		} else {
			arm(cp)
		}
		if info, err := os.Stat(cp.Host.Path(host.TokenFile)); err == nil {
			require.EqualValues(t, 0o600, info.Mode().Perm())
			last[cp.Unit] = string(cp.ReadFile(host.TokenFile))
			file, err := tokenfile.Parse([]byte(last[cp.Unit]))
			require.NoError(t, err)
			require.Empty(t, file.Problems)
			require.NotEmpty(t, file.Rows)
		} else {
			require.Empty(t, last[cp.Unit], "the file has gone")
		}
	})
	r.vm = r.AddPool("vm", 2)
	r.Settle()
	staying, leaving := r.vm.Worker(0), r.vm.Worker(1)
	r.requireServed(staying, leaving)
	kept := staying.Tokens
	leaving.Remove()
	r.Settle()

	assert.Equal(t, kept, staying.Tokens)
	r.requireServed(staying)
	r.requireRefused(leaving.All()...)
	r.requireSameFiles()
	assert.Len(t, r.Secrets(), 2, "the ledger's key, and one worker's tokens")
	assert.NotRegexp(t, "token file|rolled back", r.CP(0).Status.Message+r.CP(1).Status.Message, "a crash is no edit and no rollback")
	return killed
}

func TestARevocationThatWasKilledStillHolds(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	dead := r.vm.Worker(0).Tokens
	r.Leader().FailCommit()
	require.Error(t, r.Leader().Run("revoke-tokens", juju.Params{"unit": "vm/0"}).Err)
	require.False(t, r.CP(0).Accepts(dead.Kubelet))
	r.CP(1).Elect()
	r.Settle()
	r.requireRefused(dead.All()...)
	r.requireServed(r.vm.Worker(0))
}
