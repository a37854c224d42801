package scenario_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/cli"
	"github.com/muster-charm/muster/lib/encryption"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/proc"
	"github.com/muster-charm/muster/tests/stock"
)

const fetchKeyUnit = "muster-fetch-key.service"

// vaulted is a cluster that is related to a real Vault.
type vaulted struct {
	*cluster.Cluster
	t        *testing.T
	vault    *charms.Vault
	relation *juju.Relation
}

func addVault(t *testing.T, c *cluster.Cluster, units int) vaulted {
	v := vaulted{Cluster: c, t: t}
	v.vault, v.relation = c.AddVault(units)
	return v
}

func (v vaulted) keyPath() string {
	return v.relation.UnitBag(v.Leader().Unit)["secret_backend"] + "/kv/app"
}

func (v vaulted) key() string { return v.vault.Read(v.keyPath())["encryption_key"] }

func (v vaulted) putKey(key string) {
	v.vault.Write(v.keyPath(), map[string]string{"encryption_key": key})
}

func (v vaulted) ref() encryption.Ref { return encryption.Outside{Secret: []byte(v.key())}.Ref() }

// assertAllSay runs update-status, which must restart no API server.
func (v vaulted) assertAllSay(state hooktool.State, message string) {
	v.t.Helper()
	starts := func() int { return startsOf(v.Cluster, "kube-apiserver") + startsOf(v.Cluster, stock.APIServerUnit) }
	before := starts()
	v.UpdateStatus()
	assert.Equal(v.t, before, starts(), "restarts while the status says %q", message)
	for _, cp := range v.ControlPlanes() {
		assertUnitStatus(v.t, cp, state, message)
	}
}

// boot loses what was in memory, and runs the command that systemd then would.
func (v vaulted) boot(cp *cluster.ControlPlane) (complaint string) {
	require.NoError(v.t, os.RemoveAll(cp.Host.Path("/run")))
	require.NoError(v.t, cp.Machine.Reboot())
	command := cp.Machine.Command(fetchKeyUnit)
	require.NotEmpty(v.t, command, "it is not enabled")
	var stderr bytes.Buffer
	cli.Run(v.t.Context(), command[1:], nil, &stderr, &stderr, "")
	return stderr.String()
}

func assertKeyIsOnlyInMemory(t *testing.T, cp *cluster.ControlPlane, key string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(cp.Host.Root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.HasPrefix(path, cp.Host.Path("/run")) {
			return err
		}
		content, err := os.ReadFile(path)
		assert.False(t, bytes.Contains(content, []byte(key)) || bytes.Contains(content, base64.StdEncoding.AppendEncode(nil, []byte(key))), "%s has Vault's key", path)
		return err
	}))
}

func TestANewClusterStartsOnlyUnderVaultsKeyAndNeverGetsAnother(t *testing.T) {
	t.Parallel()
	v := addVault(t, cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Units: 2}), 1)
	started := &atRest{Cluster: v.Cluster, t: t, starts: map[string]int{}}
	v.AfterHook(func(r *juju.Record) {
		started.look()
		for unit, held := range started.held {
			require.True(t, held.Writes.IsOutside(), "%s writes under %s after %s", unit, held.Writes, r)
		}
	})
	v.vault.Silent = true
	v.Settle()
	v.assertAllSay(hooktool.Waiting, "waiting for vault to give this unit a login")
	v.vault.Silent = false
	v.Unit("vault/0").UpdateStatus()
	v.vault.Seal()
	v.assertAllSay(hooktool.Blocked, "Vault is sealed at "+v.vault.URL+": unseal it")
	require.Zero(t, startsOf(v.Cluster, "kube-apiserver"))

	v.vault.Unseal()
	v.UpdateStatus()
	w, key := watchEncryption(t, v.Cluster), v.key()
	w.requireSettled()
	require.Regexp(t, `^[A-Za-z0-9]{32}$`, key)
	assert.Equal(t, v.ref(), w.stored)
	v.UpdateStatus()
	assert.Empty(t, cluster.Changes(v.UpdateStatus()...))
	assertKeyIsOnlyInMemory(t, v.CP(0), key)

	t.Log("A reboot needs Vault, and no hook.")
	v.assertBootGetsOnlyTheRightKey(v.CP(1))
	v.assertAllSay(hooktool.Active, "")

	t.Log("A join makes no call to Vault.")
	metal := v.AddPool("metal", 1)
	v.Settle()
	v.vault.Seal()
	joined := metal.Add()
	v.Settle()
	assert.Len(t, joined.All(), 3)
	w.requireSettled()
	v.assertAllSay(hooktool.Blocked, "Vault is sealed")
	v.vault.Unseal()

	t.Log("Another key in Vault changes nothing, and an empty Vault gets the old one back.")
	other := strings.Repeat("x", 32)
	v.putKey(other)
	v.assertAllSay(hooktool.Blocked, "it differs from the one that the Secrets are encrypted with")
	assert.Equal(t, other, v.key())
	v.vault.Delete(v.keyPath())
	v.assertAllSay(hooktool.Active, "")
	assert.Equal(t, key, v.key())

	t.Log("With the key lost everywhere, none is made.")
	v.vault.Delete(v.keyPath())
	for _, cp := range v.ControlPlanes() {
		require.NoError(t, os.RemoveAll(cp.Host.Path("/run")))
	}
	v.assertAllSay(hooktool.Blocked, "a new one would not open them")
	assert.Empty(t, v.key())
	v.putKey(key)
	v.UpdateStatus()
	w.requireSettled()
	assert.Equal(t, v.ref(), w.stored)
}

func (v vaulted) assertBootGetsOnlyTheRightKey(cp *cluster.ControlPlane) {
	key, config := v.key(), cp.ReadFile(host.VaultEncryptionConfig)
	v.vault.Seal()
	assert.Contains(v.t, v.boot(cp), "Vault is sealed")
	v.vault.Unseal()
	v.putKey(strings.Repeat("x", 32))
	assert.Contains(v.t, v.boot(cp), "another key")
	assert.False(v.t, cp.Host.Exists(host.VaultEncryptionConfig))

	v.putKey(key)
	assert.Empty(v.t, v.boot(cp))
	assert.True(v.t, cp.Host.Holds(host.VaultEncryptionConfig, config, 0o600))
}

func TestSecretsMoveToVaultsKeyAndBack(t *testing.T) {
	t.Parallel()
	w := watchEncryption(t, startServices(t, cluster.Options{Units: 2, Unwatched: true}))
	musters := w.stored
	v := addVault(t, w.Cluster, 1)
	v.Settle()
	w.requireSettled()
	require.Equal(t, v.ref(), w.stored)
	first, path := v.key(), v.keyPath()
	assertKeyIsOnlyInMemory(t, v.CP(1), first)

	v.CP(1).Pause()
	v.relation.Remove()
	v.Settle()
	assert.Empty(t, v.boot(v.CP(0)), "the Secrets still need it")
	v.CP(1).Resume()
	v.UpdateStatus()
	v.UpdateStatus()
	w.requireSettled()
	assert.Equal(t, musters, w.stored)
	for _, cp := range v.ControlPlanes() {
		assert.False(t, cp.Machine.Enabled(fetchKeyUnit) || cp.Host.Exists(host.VaultAccess) || cp.Host.Exists(host.VaultEncryptionConfig), cp.Name)
	}

	t.Log("That is how Vault's key is replaced.")
	v.vault.Delete(path)
	v.relation = v.Relate("cp:vault-kv", "vault:secrets")
	v.Settle()
	w.requireSettled()
	assert.NotEqual(t, first, v.key())
	assert.Equal(t, v.ref(), w.stored)
}

func TestSpentTokensDeadServersAndBadDataEachHaveAStatus(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Unwatched: true})
	v, cp := addVault(t, c, 2), c.CP(0)
	first, second := v.Unit("vault/0"), v.Unit("vault/1")
	v.vault.Silent = true
	v.Settle()
	cp.Pause()
	v.vault.Silent = false
	v.UpdateStatus()
	v.vault.Unwrap(strings.Trim(v.relation.UnitBag(first)[v.relation.UnitBag(cp.Unit)["unit_name"]+"_token"], `"`))
	cp.Resume()
	v.assertAllSay(hooktool.Blocked, "is spent or expired, and it has no login that works: juju run vault/leader refresh-secrets")
	assert.Empty(t, v.key())

	t.Log("The former leader's spent token does not hide the new one.")
	second.Elect()
	v.vault.RefreshSecrets()
	v.Settle()
	v.assertAllSay(hooktool.Active, "")
	require.NotEmpty(t, v.key())

	var port int
	require.NoError(t, proc.ReservePorts(&port))
	dead := juju.Bag{"vault_url": fmt.Sprintf(`"http://%s"`, host.LocalAddress(port))}
	v.vault.Silent = true
	v.relation.SetUnitBag(first, dead)
	v.assertAllSay(hooktool.Active, "")
	v.relation.SetUnitBag(first, juju.Bag{"vault_url": "{"})
	v.assertAllSay(hooktool.Active, "bad data from vault/0 on vault-kv: vault_url")
	v.relation.SetUnitBag(second, dead)
	v.assertAllSay(hooktool.Waiting, "Vault does not answer at http://"+host.LocalAddress(port))
	v.vault.Silent = false
	v.assertAllSay(hooktool.Active, "")
}

func TestAClusterThatVaultEncryptsIsTakenOverAsItIs(t *testing.T) {
	t.Parallel()
	const vaultlocker = "/var/lib/charm/cp/vaultlocker.conf"
	r := newStockRig(t, stock.Options{Options: cluster.Options{Units: 2, Unwatched: true}, Encrypted: true})
	v := addVault(t, r.Cluster, 1)
	r.site.Vault = v.vault
	r.Settle()
	cp, w := r.CP(1), watchEncryption(t, r.Cluster)
	request, login, config := v.relation.UnitBag(cp.Unit), cp.ReadFile(vaultlocker), cp.ReadFile(host.EncryptionConfig)
	require.Equal(t, v.ref(), w.stored)

	v.vault.Seal()
	r.site.Refresh()
	r.Settle()
	v.assertAllSay(hooktool.Blocked, "Vault is sealed")
	r.requireWorkers("a takeover with Vault sealed")
	v.vault.Unseal()
	v.putKey(strings.Repeat("x", 32))
	v.assertAllSay(hooktool.Blocked, "it differs")
	v.vault.Delete(v.keyPath())
	v.assertAllSay(hooktool.Active, "")
	assert.Equal(t, stock.EncryptionKey, v.key())
	assert.Equal(t, request, v.relation.UnitBag(cp.Unit))
	assert.Equal(t, login, cp.ReadFile(vaultlocker))
	assert.Equal(t, config, cp.ReadFile(host.EncryptionConfig))
	assert.Contains(t, flagsOf(cp, stock.APIServerUnit), encryptionFlag+cp.Host.Path(host.EncryptionConfig))

	t.Log("A new login reaches vaultlocker, and a new unit gets the key without it.")
	v.vault.RefreshSecrets()
	v.assertAllSay(hooktool.Active, "")
	settings, secret, _ := strings.Cut(string(login), "secret_id = ")
	assert.Regexp(t, `^\Q`+settings+`\Esecret_id = \S+\n$`, string(cp.ReadFile(vaultlocker)))
	assert.NotContains(t, string(cp.ReadFile(vaultlocker)), secret)
	added := r.AddControlPlane()
	r.Settle()
	w.requireSettled()
	assert.Equal(t, v.ref(), w.held[added.Name].Writes)
	assertKeyIsOnlyInMemory(t, added, stock.EncryptionKey)

	t.Log("It needs the stock charm's file to go back.")
	r.act("prepare-rollback", nil)
	assertUnitStatus(t, added, hooktool.Blocked, "copy "+host.EncryptionConfig+" from another")
	added.WriteFile(host.EncryptionConfig, config)
	r.UpdateStatus()
	assert.Contains(t, added.Status.Message, "ready for the stock charm")
}

func TestSecretsThatOnlyMusterPutUnderVaultAreHandedBackInClear(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Unwatched: true}})
	r.takeOver()
	w := watchEncryption(t, r.Cluster)
	v := addVault(t, r.Cluster, 1)
	r.Settle()
	require.Equal(t, v.ref(), w.stored)
	r.act("prepare-rollback", nil)
	assert.Contains(t, r.Leader().Status.Message, "ready for the stock charm")
	assert.Equal(t, []encryption.Ref{encryption.Clear}, w.held["cp/0"].Reads)
}
