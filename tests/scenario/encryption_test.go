package scenario_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/encryption"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/stock"
)

const (
	defaultSecrets = "/api/v1/namespaces/default/secrets"
	encryptionFlag = "--encryption-provider-config="
)

// atRest follows what each API server read when it started, and so the key that
// one Secret is stored under. After each hook, it insists that every server can
// read that Secret and whatever another writes.
type atRest struct {
	*cluster.Cluster
	t      *testing.T
	held   map[string]encryption.Holding
	starts map[string]int
	stored encryption.Ref
}

func watchEncryption(t *testing.T, c *cluster.Cluster) *atRest {
	t.Helper()
	w := &atRest{Cluster: c, t: t, held: map[string]encryption.Holding{}, starts: map[string]int{}}
	c.MustAdmin(http.MethodPost, defaultSecrets, `{"metadata": {"name": "watched"}}`, nil)
	w.look()
	w.stored = w.held[c.Leader().Name].Writes
	c.AfterHook(func(r *juju.Record) {
		w.look()
		if slices.Contains(r.Requests, "PATCH "+defaultSecrets+"/watched") {
			w.stored = w.held[r.Unit.Name].Writes
		}
		for unit, reader := range w.held {
			require.Contains(t, reader.Reads, w.stored, "%s after %s", unit, r)
			for other, writer := range w.held {
				require.Contains(t, reader.Reads, writer.Writes, "%s reads what %s writes after %s", unit, other, r)
			}
		}
	})
	return w
}

// startEncrypted returns two new units, neither of which restarted for the sake of encryption.
func startEncrypted(t *testing.T, config map[string]string) *atRest {
	t.Helper()
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Units: 2, Unwatched: true, Config: config})
	w, digests := &atRest{Cluster: c, t: t}, map[string]bool{}
	for _, cp := range c.ControlPlanes() {
		onRestart(cp, func([]string) { digests[fmt.Sprint(w.holdingOf(cp, "kube-apiserver"))] = true })
	}
	c.Settle()
	c.WaitActive()
	require.Len(t, digests, 1, "every start has the same keys")
	return watchEncryption(t, c)
}

func (w *atRest) look() {
	held := map[string]encryption.Holding{}
	for _, cp := range w.ControlPlanes() {
		for _, unit := range []string{"kube-apiserver", stock.APIServerUnit} {
			if !cp.Machine.Active(unit) {
				continue
			}
			held[cp.Name] = w.held[cp.Name]
			if starts := cp.Machine.Starts(unit); starts != w.starts[cp.Name+unit] {
				w.starts[cp.Name+unit], held[cp.Name] = starts, w.holdingOf(cp, unit)
			}
		}
	}
	w.held = held
}

func (w *atRest) holdingOf(cp *cluster.ControlPlane, unit string) encryption.Holding {
	var config encryption.Config
	for _, flag := range cp.Machine.Command(unit) {
		if path, named := strings.CutPrefix(flag, encryptionFlag); named {
			text, err := os.ReadFile(path)
			require.NoError(w.t, err)
			config, err = encryption.Parse(text)
			require.NoError(w.t, err)
		}
	}
	return config.Holding()
}

// set changes an option, and returns how often API servers restart for it.
func (w *atRest) set(option, value string) (restarts int) {
	before := startsOf(w.Cluster, "kube-apiserver")
	w.App.SetConfig(map[string]string{option: value})
	w.Settle()
	return startsOf(w.Cluster, "kube-apiserver") - before
}

// requireSettled checks that every unit is active, and writes as the Secret is stored.
func (w *atRest) requireSettled() {
	w.t.Helper()
	for _, cp := range w.ControlPlanes() {
		require.Equal(w.t, hooktool.Active, cp.Status.State, "%s: %s", cp, cp.Status.Message)
		require.NotContains(w.t, cp.Status.Message, "crypting", cp.Name)
		require.Equal(w.t, w.stored, w.held[cp.Name].Writes, cp.Name)
	}
}

// encryptionFile returns a configuration for some resources. Each provider is "identity" or the letter of an aescbc key.
func encryptionFile(resources string, providers ...string) []byte {
	for i, name := range providers {
		providers[i] = "{identity: {}}"
		if name != "identity" {
			providers[i] = fmt.Sprintf("{aescbc: {keys: [{name: %s, secret: %q}]}}", name, base64.StdEncoding.EncodeToString([]byte(strings.Repeat(name, 32))))
		}
	}
	return fmt.Appendf(nil, "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources: [{resources: [%s], providers: [%s]}]\n",
		resources, strings.Join(providers, ", "))
}

func TestSecretsAreEncryptedFromTheFirstStartAndCanBeDecryptedAgain(t *testing.T) {
	t.Parallel()
	w := startEncrypted(t, nil)
	first := w.stored
	require.True(t, first.IsMusters(), first)
	w.requireSettled()
	for _, r := range w.UpdateStatus() {
		assert.NotContains(t, r.Requests, "GET /api/v1/secrets", "%s", r)
	}
	assert.NotContains(t, string(w.CP(0).ReadFile(host.StateDir+"/history/kube-apiserver.json")), `"`+host.EncryptionKeys, "no old key is kept to go back to")

	w.CP(1).Pause()
	w.set("encrypt-secrets", "false")
	assertUnitStatus(t, w.CP(0), hooktool.Active, "decrypting Secrets: waiting for cp/1")
	assert.Equal(t, first, w.held["cp/0"].Writes)
	w.CP(1).Resume()
	w.Settle()
	w.requireSettled()
	assert.Equal(t, encryption.Clear, w.stored)
	for _, cp := range w.ControlPlanes() {
		assert.NotContains(t, strings.Join(cp.Machine.Command("kube-apiserver"), " "), encryptionFlag)
		assert.False(t, cp.Host.Exists(host.EncryptionKeys))
	}

	assert.Equal(t, 4, w.set("encrypt-secrets", "true"), "each unit restarts to read, and then to write")
	w.requireSettled()
	assert.Equal(t, first, w.stored)
}

func TestEncryptionSurvivesCrashesElectionsAndChangesOfMind(t *testing.T) {
	t.Parallel()
	w := watchEncryption(t, startServices(t, cluster.Options{Units: 2, Unwatched: true}))
	for round := range 12 {
		w.App.SetConfig(map[string]string{"encrypt-secrets": fmt.Sprint(round%2 == 1)})
		w.CP(round / 3 % 2).Elect()
		for hook := range 4 + 3*round {
			if hook%5 == round%5 {
				w.CP(hook % 2).KillAtStep(1 + (7*round+hook)%25)
			}
			w.Step()
		}
		if round == 6 {
			w.AddControlPlane()
		}
	}
	w.Settle()
	w.requireSettled()
	assert.True(t, w.stored.IsMusters(), w.stored)
}

func TestGoingBackToAConfigurationFromBeforeEncryptionKeepsTheKey(t *testing.T) {
	t.Parallel()
	w := watchEncryption(t, startServices(t, cluster.Options{Unwatched: true, Config: map[string]string{"encrypt-secrets": "false"}}))
	cp := w.CP(0)
	require.Equal(t, encryption.Clear, w.stored)
	old := cp.Machine.Command("kube-apiserver")[0]
	onRestart(cp, func(command []string) { cp.APIDown = command[0] != old })
	w.Attach("kubernetes", kubernetesTarball(t, "v1.35.7"))
	w.Settle()
	assertUnitStatus(t, cp, hooktool.Blocked, "is back on its last good binary")

	w.set("encrypt-secrets", "true") // The new binary gets another try.
	assert.True(t, w.stored.IsMusters(), w.stored)
	assert.Equal(t, old, cp.Machine.Command("kube-apiserver")[0])

	exitOnFatal(cp)
	w.App.SetConfig(map[string]string{"api-extra-args": "v=fatal"})
	w.set("encrypt-secrets", "false")
	assertUnitStatus(t, cp, hooktool.Blocked, "cannot use option api-extra-args")
	assert.Equal(t, encryption.Clear, w.stored)
}

func TestARewriteGoesInBatchesAndNamesASecretThatIsRefused(t *testing.T) {
	t.Parallel()
	w := watchEncryption(t, startServices(t, cluster.Options{Unwatched: true}))
	for i := range 260 {
		w.MustAdmin(http.MethodPost, defaultSecrets, fmt.Sprintf(`{"metadata": {"name": "s%03d"}}`, i), nil)
	}
	const policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic"
	w.MustAdmin(http.MethodPost, policies+"ies", `{"metadata": {"name": "frozen"}, "spec": {
		"matchConstraints": {"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["secrets"]}]},
		"validations": [{"expression": "object.metadata.name != 's007'"}]}}`, nil)
	w.MustAdmin(http.MethodPost, policies+"ybindings", `{"metadata": {"name": "frozen"}, "spec": {"policyName": "frozen", "validationActions": ["Deny"]}}`, nil)
	patchGives := func(code int) {
		w.Eventually("the policy has changed", func() bool {
			status, _ := w.Admin(http.MethodPatch, defaultSecrets+"/s007", "{}")
			return status == code
		})
	}
	patchGives(http.StatusUnprocessableEntity)

	var said []string
	w.AfterHook(func(r *juju.Record) {
		said = append(said, w.CP(0).Status.Message)
		assert.Less(t, strings.Count(strings.Join(r.Requests, " "), "PATCH "+defaultSecrets), 260, "%s", r)
	})
	w.set("encrypt-secrets", "false")
	assert.Contains(t, strings.Join(said, "\n"), "decrypting Secrets: 249 of 261 rewritten")
	assertUnitStatus(t, w.CP(0), hooktool.Blocked, "cannot rewrite Secret default/s007")
	assert.Contains(t, w.CP(0).Status.Message, "260 of 261")
	assert.Len(t, w.held["cp/0"].Reads, 2, "the key stays")

	w.MustAdmin(http.MethodDelete, policies+"ybindings/frozen", "", nil)
	patchGives(http.StatusOK)
	w.UpdateStatus()
	w.requireSettled()
	assert.Equal(t, []encryption.Ref{encryption.Clear}, w.held["cp/0"].Reads)
	assert.Equal(t, 1, w.set("encrypt-secrets", "true"), "a lone server restarts once")
}

func TestTheOperatorsOwnConfigurationMustReadWhatIsStored(t *testing.T) {
	t.Parallel()
	w := watchEncryption(t, startServices(t, cluster.Options{Units: 2, Unwatched: true}))
	cp, file := w.CP(0), filepath.Join(t.TempDir(), "own.yaml")
	edit := func(resources string, providers ...string) {
		require.NoError(t, os.WriteFile(file, encryptionFile(resources, providers...), 0o600))
		w.UpdateStatus()
	}
	assert.Zero(t, w.set("api-extra-args", "encryption-provider-config="))
	assertUnitStatus(t, cp, hooktool.Blocked, "it lacks the secretbox key muster-")
	assert.Zero(t, w.set("api-extra-args", "encryption_provider_config="+file))
	assertUnitStatus(t, cp, hooktool.Blocked, "cannot use option api-extra-args: cannot read "+file)
	edit("secrets", "a", "identity")
	assertUnitStatus(t, cp, hooktool.Blocked, "it lacks the secretbox key muster-")

	w.set("encrypt-secrets", "false")
	assertUnitStatus(t, cp, hooktool.Blocked, "it writes secrets under the aescbc key a, which cp/1 cannot read")
	edit("secrets", "identity", "a")
	w.requireSettled()
	edit("secrets, configmaps", "a", "identity")
	assertUnitStatus(t, cp, hooktool.Blocked, "it writes configmaps under the aescbc key a, which cp/1 cannot read")
	edit("secrets, configmaps", "identity", "a")
	edit("secrets, configmaps", "a", "identity")
	w.requireSettled()
	assert.Equal(t, "the aescbc key a", w.stored.Title())
	assert.Zero(t, w.set("encrypt-secrets", "true"), "the operator's file decides")

	edit("secrets, configmaps", "b", "identity")
	assertUnitStatus(t, cp, hooktool.Blocked, "it lacks the aescbc key a")
	edit("secrets, configmaps", "a", "identity")
	assert.Zero(t, w.set("api-extra-args", ""))
	assertUnitStatus(t, cp, hooktool.Blocked, "which configmaps may be stored under")

	text := string(encryptionFile("secrets", "a")) // ConfigMaps go back to clear, and Secrets stay.
	_, clear, _ := strings.Cut(string(encryptionFile("configmaps", "identity", "a")), "resources: [")
	require.NoError(t, os.WriteFile(file, []byte(strings.TrimSuffix(text, "]\n")+", "+clear), 0o600))
	w.UpdateStatus()
	w.UpdateStatus()
	w.requireSettled()
	assert.True(t, w.stored.IsMusters(), w.stored)
}

func TestANewClusterStartsOnTheOperatorsOwnConfiguration(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "own.yaml")
	require.NoError(t, os.WriteFile(file, encryptionFile("secrets", "a"), 0o600))
	w := startEncrypted(t, map[string]string{"api-extra-args": "encryption-provider-config=" + file})
	w.requireSettled()
	assert.Equal(t, "the aescbc key a", w.stored.Title())
}

func TestAClusterThatIsTakenOverIsEncryptedAndHandedBackInClear(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Units: 2, Unwatched: true}})
	w := watchEncryption(t, r.Cluster)
	r.CP(1).HoldCharm()
	r.site.Refresh()
	r.Settle()
	require.Equal(t, encryption.Clear, w.held["cp/0"].Writes, "the stock unit could not read it")
	r.CP(1).ReleaseCharm()
	r.Settle()
	w.requireSettled()
	require.True(t, w.stored.IsMusters(), w.stored)

	r.AfterHook(func(record *juju.Record) {
		for _, cp := range r.ControlPlanes() {
			if strings.Contains(cp.Status.Message, "ready for the stock charm") {
				require.Equal(t, encryption.Clear, w.stored, "%s after %s", cp, record)
			}
		}
	})
	r.act("prepare-rollback", nil)
	for _, cp := range r.ControlPlanes() {
		assert.Contains(t, cp.Status.Message, "ready for the stock charm")
		assert.Equal(t, []encryption.Ref{encryption.Clear}, w.held[cp.Name].Reads)
	}
}

func TestARotatedEncryptionKeyIsKeptForReadingUntilAnUrgentRotation(t *testing.T) {
	t.Parallel()
	w := startEncrypted(t, nil)
	first, before := w.stored, startsOf(w.Cluster, "kube-apiserver")
	w.MustRun("rotate-keys", juju.Params{"key": "encryption"})
	w.Settle()
	w.requireSettled()
	second := w.stored
	assert.NotEqual(t, first, second)
	assert.ElementsMatch(t, []encryption.Ref{second, first, encryption.Clear}, w.held["cp/1"].Reads)
	assert.Equal(t, before+4, startsOf(w.Cluster, "kube-apiserver"))

	w.MustRun("rotate-keys", juju.Params{"key": "encryption", "now": true})
	w.Settle()
	w.requireSettled()
	assert.NotContains(t, []encryption.Ref{first, second}, w.stored)
	for _, held := range w.held {
		assert.Equal(t, []encryption.Ref{w.stored, encryption.Clear}, held.Reads)
	}

	w.set("encrypt-secrets", "false")
	before = startsOf(w.Cluster, "kube-apiserver")
	assert.Contains(t, w.MustRun("rotate-keys", juju.Params{"key": "encryption"})["affected"], "they stay as they are")
	w.Settle()
	assert.NotContains(t, w.MustRun("list-keys", juju.Params{"format": "json"})["keys"], "waiting-for")
	assert.Equal(t, before, startsOf(w.Cluster, "kube-apiserver"))
}

func TestANewUnitWithoutTheInheritedKeyServesOnlyAfterARotation(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Unwatched: true}, Encrypted: true})
	w := watchEncryption(t, r.Cluster)
	inherited := w.stored
	r.takeOver()
	require.Equal(t, inherited, w.stored)
	added := r.AddControlPlane()
	r.Settle()
	assertUnitStatus(t, added, hooktool.Blocked, "it lacks the aescbc key key1")
	assert.Contains(t, added.Status.Message, "rotate-keys key=encryption")
	assert.NotContains(t, w.held, added.Name)

	r.act("rotate-keys", juju.Params{"key": "encryption"})
	w.requireSettled()
	assert.True(t, w.stored.IsMusters(), w.stored)

	r.act("prepare-rollback", nil)
	assertUnitStatus(t, added, hooktool.Blocked, "copy it from another unit")
	assert.NotContains(t, r.Leader().Status.Message, "ready for the stock charm")
	added.WriteFile(host.EncryptionConfig, r.Leader().ReadFile(host.EncryptionConfig))
	r.UpdateStatus()
	assert.Equal(t, inherited, w.stored)
	for _, cp := range r.ControlPlanes() {
		assert.Contains(t, cp.Status.Message, "ready for the stock charm")
		assert.Contains(t, cp.Machine.Command(stock.APIServerUnit), encryptionFlag+cp.Host.Path(host.EncryptionConfig))
	}
}

func TestARotationWaitsWhileTheOperatorsFileWritesUnderTheOldKey(t *testing.T) {
	t.Parallel()
	w := watchEncryption(t, startServices(t, cluster.Options{Unwatched: true}))
	cp, file := w.CP(0), filepath.Join(t.TempDir(), "own.yaml")
	musters := cp.ReadFile(host.EncryptionKeys)
	require.NoError(t, os.WriteFile(file, musters, 0o600))
	w.set("api-extra-args", "encryption-provider-config="+file)
	w.MustRun("rotate-keys", juju.Params{"key": "encryption", "now": true})
	w.Settle()
	listed := func() string { return w.MustRun("list-keys", juju.Params{"format": "json"})["keys"] }
	assert.Contains(t, listed(), "your own encryption configuration")
	assert.NotContains(t, cp.Status.Message, "no Secret needs")

	own := "providers:\n        - {aescbc: {keys: [{name: a, secret: " + base64.StdEncoding.EncodeToString(make([]byte, 32)) + "}]}}"
	require.NoError(t, os.WriteFile(file, []byte(strings.Replace(string(musters), "providers:", own, 1)), 0o600))
	w.UpdateStatus()
	assert.Equal(t, "the aescbc key a", w.stored.Title())
	assert.NotContains(t, listed(), "waiting-for")
	assertUnitStatus(t, cp, hooktool.Active, "no Secret needs Muster's keys any more")
}

func TestComingBackFindsWhatTheStockCharmHasEncryptedMeanwhile(t *testing.T) {
	t.Parallel()
	r := newStockRig(t, stock.Options{Options: cluster.Options{Name: "kubernetes-control-plane", Units: 2, Unwatched: true}})
	r.takeOver()
	r.site.Follow(goBackPage, "Prepare")
	r.site.Follow(goBackPage, "Refresh")
	for _, cp := range r.ControlPlanes() {
		cp.WriteFile(host.EncryptionConfig, encryptionFile("secrets", "k", "identity"))
	}
	w, starts := &atRest{Cluster: r.Cluster, t: t}, map[string]int{}
	for _, cp := range r.ControlPlanes() {
		starts[cp.Name] = cp.Machine.Starts(stock.APIServerUnit)
	}
	r.AfterHook(func(record *juju.Record) {
		for _, cp := range r.ControlPlanes() {
			if cp.Machine.Starts(stock.APIServerUnit) > starts[cp.Name] {
				held := w.holdingOf(cp, stock.APIServerUnit)
				require.NotEqual(t, encryption.Clear, held.Writes, "%s after %s", cp, record)
				require.Contains(t, fmt.Sprint(held.Reads), "aescbc:k:", "%s after %s", cp, record)
			}
		}
	})
	r.CP(1).HoldCharm()
	r.site.Refresh()
	r.Settle()
	r.CP(1).ReleaseCharm()
	r.Settle()
	requireUnitsActive(t, r.Cluster)
	for _, cp := range r.ControlPlanes() {
		assert.Greater(t, cp.Machine.Starts(stock.APIServerUnit), starts[cp.Name], cp.Name)
	}
}

func TestALedgerThatIsRestoredBeforeEtcdIsRelatedGivesTheFirstStartItsKey(t *testing.T) {
	t.Parallel()
	lost := cluster.Start(t, cluster.Options{Seed: 1})
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full, Seed: 2, Without: []string{"etcd"}, Unwatched: true})
	cp := c.Leader()
	cp.WriteFile(host.StateDir+"/ledger.json", lost.Leader().ReadFile(host.StateDir+"/ledger.json"))
	c.Peers().SetAppBag(c.App, juju.Bag{"muster-ledger": ""})
	c.UpdateStatus()
	require.Zero(t, cp.Machine.Starts("kube-apiserver"))
	c.AddEtcd()
	c.Settle()
	c.WaitActive()
	w := watchEncryption(t, c)
	id := strings.TrimPrefix(w.stored.Title(), "the secretbox key muster-")
	assert.Contains(t, lost.MustRun("list-keys", nil)["keys"], id)
}
