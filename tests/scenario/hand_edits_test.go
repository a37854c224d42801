package scenario_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

const (
	annToken token.Value = "Xq3v9LmT0pWc7RkZ2sYb8HdJ5nFg4AeU"
	annRow               = string(annToken) + `,ann,u1,"dev,ops"` + "\n"
)

func appendRows(cp *cluster.ControlPlane, rows string) {
	cp.WriteFile(host.TokenFile, append(cp.ReadFile(host.TokenFile), rows...))
}

func TestARowAddedOnTheLeaderIsAdoptedAndOutlivesRotation(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 3}, 1)
	appendRows(r.CP(0), annRow)
	r.AfterHook(func(*juju.Record) { require.True(t, r.CP(0).Accepts(annToken)) })
	r.act("rotate-tokens", juju.Params{"all": true})
	r.finishRotation(r.vm.Worker(0))

	r.requireAccepted(annToken)
	r.requireSameFiles()
	people := r.list(r.CP(2), juju.Params{"role": "user"})
	require.Len(t, people, 1)
	assert.Equal(t, []string{"ann", "adopted", "dev", "ops"}, append([]string{people[0].User, people[0].Note}, people[0].Groups...))
}

func TestARevokedRowCannotBeAddedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 0)
	appendRows(r.CP(0), annRow)
	r.UpdateStatus()
	r.act("revoke-tokens", juju.Params{"token-id": r.list(r.Leader(), juju.Params{"role": "user"})[0].TokenID})

	const forged token.Value = "muster_0123456789ab_Xq3v9LmT0pWc7RkZ2sYb8HdJ5nFg4AeUXq3v9LmT0pW"
	appendRows(r.CP(0), annRow+forged.Reveal()+",bob,u2\n")
	r.requireRefused(annToken, forged)
	r.UpdateStatus()
	r.requireRefused(annToken, forged)
	assert.Contains(t, r.CP(0).Status.Message, "2 dead tokens were left out")
}

func TestARowAddedOnAFollowerIsMovedAsideAndCanBeImported(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 0)
	appendRows(r.CP(1), annRow)
	r.UpdateStatus()
	r.requireRefused(annToken)
	r.requireSameFiles()
	assert.Contains(t, r.CP(1).Status.Message, "known_tokens.csv.unadopted")

	r.CP(0).WriteFile("/home/ubuntu/rows.csv", r.CP(1).ReadFile(host.TokenFile+".unadopted"))
	assert.Equal(t, "1", r.act("import-tokens", juju.Params{"path": "/home/ubuntu/rows.csv"})["imported"])
	r.requireAccepted(annToken)
}

func TestADeletedOrChangedRowComesBackWithAWarning(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 1)
	whole, w := r.tokenFile(), r.vm.Worker(0)
	rows := slices.DeleteFunc(slices.Collect(strings.Lines(whole)), func(row string) bool { return strings.HasPrefix(row, w.Kubelet.Reveal()) })
	r.CP(0).WriteFile(host.TokenFile, []byte(strings.Replace(strings.Join(rows, ""), "muster:clients:vm", "system:masters", 1)))
	r.UpdateStatus()
	assert.True(t, whole == r.tokenFile())
	assert.Contains(t, r.CP(0).Status.Message, "are back ("+w.Kubelet.ID()+"); to end a token, run revoke-tokens")
	assert.Contains(t, r.CP(0).Status.Message, "are as they were ("+w.Client.ID()+")")
}

func TestAFaultyRowIsKeptAsideAndCostsNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 0)
	appendRows(r.CP(0), "Zz81half-a-row,bob\n"+annRow)
	r.UpdateStatus()
	r.requireAccepted(annToken)
	assert.Contains(t, r.CP(0).Status.Message, "line 7")
	assert.NotContains(t, r.CP(0).Status.Message, "Zz81")
	assert.Contains(t, string(r.CP(0).ReadFile(host.TokenFile+".damaged")), "Zz81half-a-row")
}

func TestImportReportsEachSkippedLine(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	file := "\ufefftoken,user,uid,groups\r\n" + annRow + "short,row\n" + r.vm.Worker(0).Kubelet.Reveal() + ",eve,u3,system:masters\nmuster_x,eve,u3\n"
	r.CP(0).WriteFile("/tmp/old.csv", []byte(file))

	dry := r.Leader().Run("import-tokens", juju.Params{"path": "/tmp/old.csv", "dry-run": true})
	assert.Empty(t, cluster.Changes(dry))
	results := r.act("import-tokens", juju.Params{"path": "/tmp/old.csv"})
	assert.Equal(t, dry.Results, results)
	assert.Equal(t, "1", results["imported"])
	assert.Regexp(t, "^line 3: .*\nline 4: .*in the ledger already\nline 5: .*never adopted$", results["skipped"])
	r.requireAccepted(annToken)

	assert.Equal(t, "0", r.act("import-tokens", juju.Params{"path": "/tmp/old.csv"})["imported"])
	r.fails(r.Leader(), "import-tokens", juju.Params{"path": "/tmp/missing.csv"}, "no such file")
	r.fails(r.Leader(), "import-tokens", juju.Params{"path": "old.csv"}, "absolute path")
}
