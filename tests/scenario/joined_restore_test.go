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

func TestANodeThatJoinedAfterTheBackupCanBeRevokedAfterTheRestore(t *testing.T) {
	t.Parallel()
	lost := newRig(t, cluster.Options{Mode: cluster.Full, Seed: 1}, 0)
	tok := lost.invite(juju.Params{"pool": "web"})
	backup := lost.Leader().ReadFile(ledgerCopy)
	late := lost.joinLate(tok)

	r := newRig(t, cluster.Options{Seed: 2}, 0)
	r.Advance(lost.Now().Sub(r.Now()) + time.Minute)
	cp := r.Leader()
	cp.WriteFile(ledgerCopy, backup)
	r.Peers().SetAppBag(r.App, juju.Bag{"muster-ledger": ""})
	r.UpdateStatus()
	r.act("revoke-tokens", juju.Params{"joined-with": tok.ID()}) // The daemon has yet to see the old etcd.
	r.daemonsSee(late)
	r.UpdateStatus()
	assert.True(t, r.ends(cp, late))
}

func TestANodeCanBeRevokedAfterARestoreThatNobodyCanTell(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Mode: cluster.Full}, 0)
	cp, tok := r.Leader(), r.invite(juju.Params{"pool": "web"})
	inJuju, onDisk := r.Snapshot(), cp.ReadFile(ledgerCopy)
	late := r.joinLate(tok)
	r.Restore(inJuju)
	cp.WriteFile(ledgerCopy, onDisk)
	r.daemonsSee(late)
	r.Settle()
	require.False(t, r.ends(cp, late))

	r.act("revoke-tokens", juju.Params{"node": "late", "reissue": false})
	r.UpdateStatus()
	assert.True(t, r.ends(cp, late))
	assert.Contains(t, r.MustRun("list-events", juju.Params{"holder": "web/late"})["events"], "barred")
}
