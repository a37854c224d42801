package scenario_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func (r rig) importAnn() token.Value {
	r.t.Helper()
	const ann = "k3Jd9sLq0Zx7Vb2Nm5Tg"
	r.Leader().WriteFile("/root/ann.csv", []byte(ann+",ann,ann\n"))
	r.act("import-tokens", juju.Params{"path": "/root/ann.csv"})
	r.requireAccepted(ann)
	return ann
}

func mayWorkAgain(since time.Time) string {
	return "last changed " + since.Format(time.RFC3339) + ": a token revoked or a key retired after that may work again"
}

func TestTheStatusLeadsThroughARestoreAndWarnsOfWhatCameBack(t *testing.T) {
	t.Parallel()
	lost := newRig(t, cluster.Options{Seed: 1}, 1)
	ann := lost.importAnn()
	backup, backedUp := lost.Leader().ReadFile(ledgerCopy), lost.Now()
	lost.Advance(time.Hour)
	lost.act("user-delete", juju.Params{"name": "ann"})
	lost.requireRefused(ann)

	r := newRig(t, cluster.Options{Seed: 2}, 1)
	r.Advance(day)
	cp := r.Leader()
	cp.WriteFile(ledgerCopy, backup)
	r.UpdateStatus()
	require.Equal(t, hooktool.Blocked, cp.Status.State)
	assert.NotContains(t, cp.Status.Message, "delete")
	cure := regexp.MustCompile(`To restore from the file[^;]*juju exec -u cp/leader -- relation-set ([^;]*)`).FindStringSubmatch(cp.Status.Message)
	require.NotNil(t, cure, cp.Status.Message)
	cp.ExecFunc(func(c *juju.Context) error {
		_, err := c.Run("relation-set", nil, strings.Fields(cure[1])...)
		return err
	})
	r.UpdateStatus()

	r.requireAccepted(ann)
	assert.Contains(t, cp.Status.Message, "Juju had no ledger")
	assert.Contains(t, cp.Status.Message, mayWorkAgain(backedUp))
}

func TestAUnitThatMissedARevocationPromisesNothingAfterARestore(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	backup := r.Snapshot()
	r.Advance(time.Minute)
	ann, lastSeen := r.importAnn(), r.Now()
	witness, sleeper := r.CP(0), r.CP(1)
	sleeper.Pause()
	r.Advance(time.Hour)
	r.act("user-delete", juju.Params{"name": "ann"})

	witness.Pause()
	r.Restore(backup)
	sleeper.Elect()
	sleeper.Resume()
	r.Settle()
	require.True(t, sleeper.Accepts(ann))
	assert.Contains(t, sleeper.Status.Message, "Juju's data was rolled back")
	assert.Contains(t, sleeper.Status.Message, mayWorkAgain(lastSeen))
}
