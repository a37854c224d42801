package scenario_test

import (
	"fmt"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/audit"
	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// joinLate has a node join after some more generations of the ledger.
func (r rig) joinLate(with token.Value, generations int) claim.Member {
	for i := range generations {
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
	late := lost.joinLate(tok, 20)

	r := restoreElsewhere(t, lost, backup)
	r.act("revoke-tokens", juju.Params{"joined-with": tok.ID()}) // The daemon has yet to see the old etcd.
	r.daemonsSee(late)
	assert.True(t, r.ends(r.Leader(), late), "before any hook")
}

func TestJoinedNodesOutlastTheWaitForEtcdsSnapshot(t *testing.T) {
	t.Parallel()
	lost := newRig(t, cluster.Options{Mode: cluster.Full, Seed: 1}, 0)
	tok := lost.invite(juju.Params{"pool": "web"})
	beforeItJoined, old := lost.Leader().ReadFile(ledgerCopy), lost.member("web", "old", tok)
	lost.daemonsSee(old)
	lost.UpdateStatus()
	listingIt := lost.Leader().ReadFile(ledgerCopy)

	for name, c := range map[string]struct {
		backup []byte
		wait   time.Duration
		ended  bool
	}{
		"the backup lists it":   {listingIt, 6 * day, false},
		"the backup lists none": {beforeItJoined, 6 * day, false},
		"too late":              {listingIt, 7 * day, true},
	} {
		r := restoreElsewhere(t, lost, c.backup)
		r.Advance(c.wait)
		fresh := r.member("web", "fresh", tok)
		r.daemonsSee(fresh) // This etcd is a new one.
		r.UpdateStatus()
		r.daemonsSee(old, fresh)
		r.UpdateStatus()
		assert.Equal(t, c.ended, r.ends(r.Leader(), old), name)
		assert.Contains(t, r.joinPolicy(r.Leader()).Roll.Listed, fresh.ID, name)
	}
}

// backUpJujuAndDisk returns a restore that leaves a lone unit no sign of it.
func (r rig) backUpJujuAndDisk() (restore func()) {
	cp, inJuju, files := r.Leader(), r.Snapshot(), map[string][]byte{}
	for _, file := range []string{ledgerCopy, host.AuditFile, path.Join(path.Dir(host.AuditFile), audit.HeadFile)} {
		files[file] = cp.ReadFile(file)
	}
	return func() {
		r.Restore(inJuju)
		for file, content := range files {
			cp.WriteFile(file, content)
		}
	}
}

func TestANodeCanBeRevokedAfterARestoreThatNobodyCanTell(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		seenFirst       bool
		lostGenerations int
	}{
		"the daemon has seen it":                       {true, 20},
		"the daemon sees it later":                     {false, 20},
		"the ledger has passed its generation by then": {false, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, cluster.Options{Mode: cluster.Full}, 0)
			cp, tok := r.Leader(), r.invite(juju.Params{"pool": "web"})
			restore := r.backUpJujuAndDisk()
			late := r.joinLate(tok, c.lostGenerations)
			r.Advance(time.Hour)
			restore()
			r.Settle()
			if c.seenFirst {
				r.daemonsSee(late)
				require.False(t, r.ends(cp, late))
			}

			r.act("revoke-tokens", juju.Params{"node": "late"})
			r.daemonsSee(late)
			if !c.seenFirst {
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

func TestARestoredRevocationSparesTheNodesThatJoinedAfterIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Mode: cluster.Full}, 0)
	cp, tok := r.Leader(), r.invite(juju.Params{"pool": "web"})
	r.act("revoke-tokens", juju.Params{"node": "late"})
	restore := r.backUpJujuAndDisk()
	late := r.joinLate(tok, 20)
	r.Advance(day)
	restore()
	r.daemonsSee(late)
	r.UpdateStatus()
	r.UpdateStatus()
	assert.False(t, r.ends(cp, late))
}
