package scenario_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func (r rig) annsToken() token.Value { return tokenIn(r.t, r.Leader().ReadFile(annKubeconfig)) }

func TestAPersonsOldTokenWorksUntilTheNewOneIsInUse(t *testing.T) {
	t.Parallel()
	r := peopleRig(t)
	ann := juju.Params{"user": "ann"}
	created := r.act("user-create", juju.Params{"name": "ann", "groups": "ci", "ttl": "90d"})
	old := r.annsToken()
	dry := r.Leader().Run("rotate-tokens", juju.Params{"user": "ann", "dry-run": true})
	assert.Equal(t, "1", dry.Results["count"])
	assert.Empty(t, cluster.Changes(dry))

	r.pass(day)
	results := r.act("rotate-tokens", ann)
	next := r.annsToken()
	require.NotEqual(t, old, next)
	assert.Equal(t, map[string]string{"count": "1", "kubeconfig": created["kubeconfig"], "token-id": next.ID(), "expires": created["expires"]}, results)
	r.fails(r.Leader(), "rotate-tokens", ann, "revoke-tokens token-id="+old.ID())
	r.pass(7 * day)
	r.pass(overlap)
	r.requireAccepted(old, next)

	was, _ := r.CP(0).Review(old)
	is, _ := r.CP(1).Review(next)
	assert.Equal(t, []any{was.User, was.UID, was.Groups}, []any{is.User, is.UID, is.Groups})
	r.pass(overlap - time.Second)
	r.requireAccepted(old)
	r.pass(time.Second)
	r.requireRefused(old)
	r.requireAccepted(next)

	renewed := r.act("rotate-tokens", juju.Params{"user": "ann", "ttl": "90d"})
	assert.Equal(t, r.Now().Add(90*day).Format(time.RFC3339), renewed["expires"])
	r.act("revoke-tokens", juju.Params{"token-id": renewed["token-id"]})
	r.pass(day)
	r.requireAccepted(next)
	assert.Equal(t, "never", r.act("rotate-tokens", juju.Params{"user": "ann", "ttl": 0})["expires"])
	last := r.annsToken()
	r.act("user-delete", juju.Params{"name": "ann"})
	r.requireRefused(next, last)
}

func TestImportedTokensRotateOnlyIfTheyGiveTheSameRights(t *testing.T) {
	t.Parallel()
	r := peopleRig(t)
	const file = "/root/tokens.csv"
	rows := "Zk4hQ9vLw2XcB7nT,ann,u1,ci\nPq8sY3mRd6JfA1gK,ann,u1,ci\nHb5tN0eWx9UcV4zM,bob,u2,dev\nLr2yD7kGs1QaF8jC,bob,u2,ops\n"
	r.Leader().WriteFile(file, []byte(rows))
	r.act("import-tokens", juju.Params{"path": file})

	r.fails(r.Leader(), "rotate-tokens", juju.Params{"user": "bob"}, "differ in uid or groups")
	r.fails(r.Leader(), "rotate-tokens", juju.Params{"user": "cy"}, "choose from ann")
	r.fails(r.Leader(), "rotate-tokens", juju.Params{"user": "ann", "all": true}, "exactly one of")
	r.fails(r.Leader(), "rotate-tokens", juju.Params{"unit": "vm/0", "ttl": "1d"}, "only with user")

	assert.Equal(t, "2", r.act("rotate-tokens", juju.Params{"user": "ann"})["count"])
	who, _ := r.CP(1).Review(r.annsToken())
	assert.Equal(t, "u1", who.UID)
	r.pass(overlap)
	r.requireRefused("Zk4hQ9vLw2XcB7nT", "Pq8sY3mRd6JfA1gK")
	r.requireAccepted(r.annsToken(), "Hb5tN0eWx9UcV4zM")
}
