package scenario_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

const annKubeconfig = "/home/ubuntu/ann-kubeconfig"

// peopleRig has a CA, without which there is no kubeconfig to hand out.
func peopleRig(t *testing.T) rig {
	r := newRig(t, cluster.Options{Units: 2}, 1)
	r.AddEasyRSA()
	r.Settle()
	return r
}

func tokenIn(t *testing.T, config []byte) token.Value {
	parsed, err := kubeconfig.Parse(config)
	require.NoError(t, err)
	return parsed.Token
}

func TestAUserComesAndGoesWithTheirKubeconfig(t *testing.T) {
	t.Parallel()
	r := peopleRig(t)
	results := r.act("user-create", juju.Params{"name": "ann", "groups": "dev, ops"})
	assert.Equal(t, "juju scp cp/0:"+annKubeconfig+" .", results["kubeconfig"])
	assert.Regexp(t, "^ann, admin, ", r.CP(1).MustRun("user-list", nil)["users"])
	info, err := os.Stat(r.CP(0).Host.Path(annKubeconfig))
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())
	ann := tokenIn(t, r.CP(0).ReadFile(annKubeconfig))
	who, _ := r.CP(1).Review(ann)
	assert.Equal(t, []string{"ann", "ann", "dev", "ops"}, append([]string{who.User, who.UID}, who.Groups...))
	r.fails(r.Leader(), "user-create", juju.Params{"name": "ann"}, "it exists")

	r.act("rotate-tokens", juju.Params{"all": true})
	r.pass(400 * day)
	r.requireAccepted(ann)

	r.CP(1).Elect()
	assert.NotContains(t, r.act("user-delete", juju.Params{"name": "ann"})["users"], "ann")
	r.requireRefused(ann)
	assert.NoFileExists(t, r.CP(0).Host.Path(annKubeconfig))
}

func TestABadUserIsRefused(t *testing.T) {
	t.Parallel()
	r := peopleRig(t)
	for _, name := range []string{"ann\nbob", "ann\x00", " ann", "ann ", strings.Repeat("a", 1025)} {
		r.fails(r.Leader(), "user-create", juju.Params{"name": name}, "a name is 1 to 1024 bytes")
	}
	for _, name := range []string{"admin", "system:node:n1", "kube-proxy", "kubelet-0", "muster:vm", "vm/0"} {
		r.fails(r.Leader(), "user-create", juju.Params{"name": name}, "reserved")
	}
	r.fails(r.Leader(), "user-create", juju.Params{"name": "Ann “Al” Lee"}, "choose a name without one")
	for _, groups := range []string{"dev\nops", `dev"`, "“dev”"} {
		r.fails(r.Leader(), "user-create", juju.Params{"name": "ann", "groups": groups}, "group")
	}
	r.fails(r.Leader(), "user-create", juju.Params{"name": "ann", "ttl": "soon"}, "90d")
	r.fails(r.Leader(), "get-kubeconfig", juju.Params{"ttl": "30s"}, "the minimum is 1m")
	r.fails(r.Leader(), "user-delete", juju.Params{"name": "admin"}, "revoke-tokens")
}

func TestAKubeconfigHasItsOwnTokenWhichOutlivesItsUnit(t *testing.T) {
	t.Parallel()
	r := peopleRig(t)
	lasting := r.act("get-kubeconfig", juju.Params{"ttl": "0"})
	brief := tokenIn(t, []byte(r.act("get-kubeconfig", juju.Params{"ttl": "8h"})["kubeconfig"]))
	kept := tokenIn(t, []byte(lasting["kubeconfig"]))
	who, _ := r.CP(1).Review(kept)
	assert.Equal(t, []string{"system:masters"}, who.Groups)

	r.act("rotate-tokens", juju.Params{"all": true})
	r.CP(0).Remove()
	r.Settle()
	r.requireAccepted(kept, brief)
	r.Advance(8 * time.Hour)
	r.requireRefused(brief)
	assert.Len(t, r.list(r.Leader(), juju.Params{"state": "expired"}), 1)

	r.act("revoke-tokens", juju.Params{"token-id": lasting["token-id"]})
	r.requireRefused(kept)
	r.pass(7 * day)
	assert.Empty(t, r.list(r.Leader(), juju.Params{"role": "user"}))
}

func TestACrashedRevocationEndsAUserWhomNoFileHeldYet(t *testing.T) {
	t.Parallel()
	r := peopleRig(t)
	r.MustRun("user-create", juju.Params{"name": "ann"})
	ann := tokenIn(t, r.Leader().ReadFile(annKubeconfig))
	r.Leader().FailCommit()
	require.Error(t, r.Leader().Run("revoke-tokens", juju.Params{"all": true}).Err)
	r.CP(1).Settle()
	require.True(t, r.CP(1).Accepts(ann), "the follower has only heard of the user")

	r.Settle()
	r.requireRefused(ann)
}
