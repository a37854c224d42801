package scenario_test

import (
	"bytes"
	"compress/flate"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// storeAsFormat1 leaves Juju and the units' disks as the first release would have.
func (r rig) storeAsFormat1() {
	key := sealingKey(r.t, r.Leader())
	l, err := identity.Open(r.Peers().AppBag(r.App)["muster-ledger"], key)
	require.NoError(r.t, err)
	l.ServiceAccountKey, l.Keys, l.SealedBy = l.Keys[keyring.ServiceAccount].Active().Secret, nil, 0

	var packed bytes.Buffer
	deflater, _ := flate.NewWriter(&packed, flate.BestSpeed)
	require.NoError(r.t, json.NewEncoder(deflater).Encode(l))
	require.NoError(r.t, deflater.Close())
	block, err := aes.NewCipher(key)
	require.NoError(r.t, err)
	aead, err := cipher.NewGCMWithRandomNonce(block)
	require.NoError(r.t, err)
	sealed := "1:" + base64.StdEncoding.EncodeToString(aead.Seal(nil, nil, packed.Bytes(), []byte("1")))

	own, err := json.Marshal(struct {
		identity.Memory
		Key    []byte `json:"key"`
		Sealed string `json:"sealed"`
	}{l.Memory(), key, sealed})
	require.NoError(r.t, err)
	r.Peers().SetAppBag(r.App, juju.Bag{"muster-ledger": sealed})
	for _, cp := range r.ControlPlanes() {
		cp.WriteFile(ownLedger, own)
	}
}

// keyFiles returns all that a unit's API server signs or vouches with.
func keyFiles(cp *cluster.ControlPlane) (all string) {
	for _, name := range []string{"front-proxy-ca.crt", "front-proxy-client.crt", "front-proxy-client.key", "client-ca.crt"} {
		all += string(cp.ReadFile(host.StateDir + "/" + name))
	}
	return all + string(cp.ReadFile(host.ServiceAccountKey))
}

func TestTheKeyringWaitsForTheLastUnitOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	// No server starts, and nothing is encrypted, under the keys that the cluster is deployed with.
	options := cluster.Options{Mode: cluster.Full, Units: 2, Without: []string{"etcd"}, Config: map[string]string{"encrypt-secrets": "false"}}
	r := rig{Cluster: cluster.Start(t, options), t: t}
	format := func() string { return r.Peers().AppBag(r.App)["muster-ledger"][:2] }
	old := r.CP(1 - r.Leader().Number)
	old.Pause()
	r.Peers().SetUnitBag(old.Unit, juju.Bag{
		"muster-report": strings.Replace(r.Peers().UnitBag(old.Unit)["muster-report"], `"reads":2,`, "", 1),
	})
	r.Settle()
	r.storeAsFormat1()
	r.AddEtcd()
	r.vm = r.AddPool("vm", 1)
	r.Settle()
	r.pass(identity.LagLimit)
	held, files := append(r.vm.Worker(0).All(), r.Leader().AdminToken()), keyFiles(r.Leader())
	require.Len(t, held, 4)
	refreshing := true
	r.AfterHook(func(record *juju.Record) {
		for _, tok := range held {
			status, _ := r.Leader().Do(tok, http.MethodGet, "/version", "")
			assert.Equal(t, http.StatusOK, status, "after %s", record)
		}
		assert.True(t, !refreshing || keyFiles(r.Leader()) == files, "%s changed a key", record)
	})
	assert.Equal(t, "1:", format())
	r.fails(r.Leader(), "rotate-keys", juju.Params{"key": "all"}, "waiting for every control-plane unit to run this revision")
	inherited, file := keyIDs(t, r.Leader()), r.tokenFile()

	old.Resume()
	r.UpdateStatus()
	assert.Equal(t, "2:", format())
	assert.Equal(t, inherited, r.requireNewKeys(nil))
	assert.Equal(t, file, r.tokenFile())
	assert.True(t, keyFiles(old) == files, "the units have other keys")
	refreshing = false

	// The old service-account key would go on giving the front-proxy CA.
	rotate := juju.Params{"key": "service-account", "now": true}
	assert.Equal(t, "service-account, front-proxy", r.act("rotate-keys", rotate)["keys"])
	r.requireNewKeys(inherited, "service-account", "front-proxy")
	assert.Equal(t, "service-account", r.MustRun("rotate-keys", rotate)["keys"])
}
