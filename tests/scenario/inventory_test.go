package scenario_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func TestLastUseIsMergedFromAllUnitsWithoutAnEcho(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 3}, 1)
	w := r.vm.Worker(0)
	lastUse := func(cp *cluster.ControlPlane) string {
		return r.list(cp, juju.Params{"unit": "vm/0", "role": "kubelet"})[0].LastUsed
	}
	require.Empty(t, lastUse(r.CP(0)))
	r.Advance(time.Hour)
	r.act("revoke-tokens", juju.Params{"unit": "vm/0"})
	r.CP(2).Review(w.Kubelet)
	r.UpdateStatus()
	assert.Equal(t, r.Now().UTC().Format(time.RFC3339), lastUse(r.CP(0)), "a peer's day starts no earlier than the token")

	midnight := r.Now().UTC().Truncate(day).Add(day)
	r.Advance(midnight.Add(time.Hour).Sub(r.Now()))
	r.CP(2).Review(w.Kubelet)
	r.UpdateStatus()
	assert.Equal(t, midnight.Format(time.RFC3339), lastUse(r.CP(0)))
	assert.Equal(t, midnight.Add(time.Hour).Format(time.RFC3339), lastUse(r.CP(2)))

	r.Advance(time.Hour)
	r.CP(2).Review(w.Kubelet)
	assert.Empty(t, cluster.Changes(r.UpdateStatus()...), "a later use on the same day wakes nobody")
}

func TestALongListingIsCutShortAndKeptInAFile(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Unwatched: true}, 0)
	r.vm.Seat(300)
	r.UpdateStatus()
	results := r.MustRun("list-identities", juju.Params{"format": "json", "application": "vm"})
	assert.Equal(t, []string{"900", "true"}, []string{results["count"], results["truncated"]})
	assert.LessOrEqual(t, len(results["identities"]), 100_000)

	var first, all []listed
	require.NoError(t, json.Unmarshal([]byte(results["identities"]), &first))
	whole, err := os.ReadFile(results["file"])
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(whole, &all))
	require.Len(t, all, 900)
	assert.Equal(t, all[:len(first)], first)
	assert.Greater(t, len(first), 100)
}

func TestEveryUnitHasTheWholeAuditTrail(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	w := r.vm.Worker(0)
	first := w.Kubelet
	r.act("rotate-tokens", juju.Params{"unit": "vm/0"})
	r.CP(1).Pause()
	r.finishRotation(w)
	second := w.Kubelet
	r.act("revoke-tokens", juju.Params{"token-id": second.ID(), "reason": "seen in a paste"})
	r.CP(1).Resume()
	r.Settle()

	for _, cp := range r.ControlPlanes() {
		story := map[string][]string{}
		for _, line := range r.auditTrail(cp) {
			story[line.TokenID] = append(story[line.TokenID], fmt.Sprintf("%s: %s", line.Event, line.Reason))
		}
		assert.Equal(t, []string{
			"issued: the holder has no token for this role", "published: every control-plane unit accepts it", "retired: its successor is in use",
		}, story[first.ID()], "%s", cp)
		assert.Equal(t, []string{
			"issued: rotate-tokens", "published: every control-plane unit accepts it", "revoked: seen in a paste",
		}, story[second.ID()], "%s", cp)
	}
}

func TestNoTokenOrPrivateKeyShowsAnywhere(t *testing.T) {
	t.Parallel()
	r := rig{Cluster: cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Units: 3}), t: t}
	secrets, seen := map[string]bool{}, map[string]string{}
	r.AfterHook(func(record *juju.Record) {
		if record.Unit.Application != r.App {
			return
		}
		cp := r.On(record.Unit)
		collectSecrets(secrets, r, cp)
		shown := *record
		if record.Action == "get-kubeconfig" {
			require.Contains(t, record.Results["kubeconfig"], "muster_")
			shown.Results, shown.Calls = nil, nil // action-set takes nothing but arguments.
		}
		trail, _ := cp.Host.ReadFile(host.AuditFile)
		seen[fmt.Sprint(shown.Calls, shown.Logs, shown.Statuses, shown.Results, shown.Failure, shown.Err, shown.Commands, shown.Requests,
			r.Peers().UnitBag(cp.Unit), r.Peers().AppBag(r.App), string(trail))] = record.String()
	})

	r.vm = r.AddPool("vm", 2)
	r.vm.RelateTokens()
	r.AddRequirer("csi", charms.NewClient(), 1)
	r.AddGrafanaAgent()
	r.Settle()
	appendRows(r.CP(0), annRow+"Zz81Qq72Ww63Ee54Rr45,half-a-row\n")
	secrets["Zz81Qq72Ww63Ee54Rr45"] = true
	r.act("user-create", juju.Params{"name": "bob"})
	r.act("get-kubeconfig", nil)
	r.act("import-tokens", juju.Params{"path": host.TokenFile + ".damaged"})
	r.act("rotate-tokens", juju.Params{"all": true})
	r.finishRotation(r.vm.Workers()...)
	r.CP(1).Elect()
	for _, format := range []string{"table", "json", "yaml", "csv"} {
		r.act("list-identities", juju.Params{"format": format})
	}
	r.act("user-list", nil)
	r.act("revoke-tokens", juju.Params{"all": true})
	r.vm.Worker(0).Remove()
	r.CP(1).Remove()
	r.Settle()

	require.Greater(t, len(secrets), 3*3*6, "three sets of tokens for each control-plane unit, at least")
	require.True(t, secrets[annToken.Reveal()])
	for text, where := range seen {
		require.NotContains(t, text, "PRIVATE KEY", where)
		for secret := range secrets {
			require.False(t, strings.Contains(text, secret), "%s shows a secret", where)
		}
	}
}

var pemLine = regexp.MustCompile(`(?m)^[A-Za-z0-9+/]{64}$`)

// collectSecrets adds the secret part of each token that a unit has, the
// content of Juju's secrets, and the last full line of each private key.
func collectSecrets(secrets map[string]bool, r rig, cp *cluster.ControlPlane) {
	if cp.Host.Exists(host.TokenFile) {
		for _, row := range cp.Rows() {
			secrets[strings.TrimPrefix(row.Token.Reveal(), "muster_"+row.Token.ID()+"_")] = true
		}
	}
	for _, secret := range r.Secrets() {
		for key, value := range secret.Content {
			if key != "endpoint" && !token.Value(value).IsMuster() {
				secrets[value] = true
			}
		}
	}
	for _, file := range []string{host.ServiceAccountKey, host.ServerKey, host.ClientKey, host.EtcdKey, host.WebhookKey} {
		key, _ := cp.Host.ReadFile(file)
		if lines := pemLine.FindAllString(string(key), -1); len(lines) > 0 {
			secrets[lines[len(lines)-1]] = true
		}
	}
}
