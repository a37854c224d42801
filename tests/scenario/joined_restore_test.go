package scenario_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// joinLate has a node join after a backup of the ledger and many more generations.
func (r rig) joinLate(with token.Value) claim.Member {
	for i := range 20 {
		r.act("user-create", juju.Params{"name": fmt.Sprint("person-", i)})
	}
	return r.member("web", "late", with)
}

// restoreElsewhere gives a new cluster the backup of a lost one, as the manual says.
func restoreElsewhere(t *testing.T, lost rig, backup []byte) rig {
	r := newRig(t, cluster.Options{Seed: 2}, 0)
	r.Advance(lost.Now().Sub(r.Now()) + time.Hour)
	r.Leader().WriteFile(ledgerCopy, backup)
	r.Peers().SetAppBag(r.App, juju.Bag{"muster-ledger": ""})
	r.UpdateStatus()
	return r
}

func TestANodeThatJoinedAfterTheBackupCanBeRevokedAfterTheRestore(t *testing.T) {
	t.Parallel()
	lost := newRig(t, cluster.Options{Mode: cluster.Full, Seed: 1}, 0)
	tok := lost.invite(juju.Params{"pool": "web"})
	backup := lost.Leader().ReadFile(ledgerCopy)
	late := lost.joinLate(tok)

	r := restoreElsewhere(t, lost, backup)
	r.act("revoke-tokens", juju.Params{"joined-with": tok.ID()}) // The daemon has yet to see the old etcd.
	r.daemonsSee(late)
	assert.True(t, r.ends(r.Leader(), late), "before any hook")
}

func TestJoinedNodesOutlastTheWaitForEtcdsSnapshot(t *testing.T) {
	t.Parallel()
	lost := newRig(t, cluster.Options{Mode: cluster.Full, Seed: 1}, 0)
	tok := lost.invite(juju.Params{"pool": "web"})
	old := lost.member("web", "old", tok)
	lost.daemonsSee(old)
	lost.UpdateStatus()
	backup := lost.Leader().ReadFile(ledgerCopy)

	for wait, ended := range map[time.Duration]bool{6 * day: false, 7 * day: true} {
		r := restoreElsewhere(t, lost, backup)
		r.Advance(wait)
		fresh := r.member("web", "fresh", tok)
		r.daemonsSee(fresh) // This etcd is a new one.
		r.UpdateStatus()
		r.daemonsSee(old, fresh)
		r.UpdateStatus()
		assert.Equal(t, ended, r.ends(r.Leader(), old), wait)
		assert.Contains(t, r.joinPolicy(r.Leader()).Roll.Listed, fresh.ID, wait)
	}
}

func TestANodeCanBeRevokedAfterARestoreThatNobodyCanTell(t *testing.T) {
	t.Parallel()
	for name, seenFirst := range map[string]bool{"the daemon has seen it": true, "the daemon sees it later": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, cluster.Options{Mode: cluster.Full}, 0)
			cp, tok := r.Leader(), r.invite(juju.Params{"pool": "web"})
			inJuju, onDisk := r.Snapshot(), cp.ReadFile(ledgerCopy)
			late := r.joinLate(tok)
			r.Advance(time.Minute)
			r.Restore(inJuju)
			cp.WriteFile(ledgerCopy, onDisk)
			r.Settle()
			if seenFirst {
				r.daemonsSee(late)
				require.False(t, r.ends(cp, late))
			}

			r.act("revoke-tokens", juju.Params{"node": "late"})
			r.daemonsSee(late)
			if !seenFirst {
				r.UpdateStatus()
			}
			assert.True(t, r.ends(cp, late))
			assert.Contains(t, r.MustRun("list-events", juju.Params{"holder": "web/late"})["events"], "ended")

			again := r.member("web", "late", tok)
			r.daemonsSee(again)
			r.UpdateStatus()
			assert.False(t, r.ends(cp, again), "the machine can join again")
		})
	}
}
