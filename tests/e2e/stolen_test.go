package e2e_test

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/nacl/secretbox"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/keys"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// diskCopy is every credential that can be found in a copy of a unit's files,
// whichever file it is in.
type diskCopy struct {
	tokens      map[token.Value]bool
	secrets     map[[32]byte]bool
	certs, keys map[string]bool
}

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{40,}=*`)

func emptyCopy() diskCopy {
	return diskCopy{map[token.Value]bool{}, map[[32]byte]bool{}, map[string]bool{}, map[string]bool{}}
}

func copyDisk(t *testing.T, cp *cluster.ControlPlane) diskCopy {
	d := emptyCopy()
	require.NoError(t, filepath.WalkDir(cp.Host.Root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		if info, err := entry.Info(); err == nil && info.Mode()&0o100 == 0 && info.Size() < 8<<20 { // The rest are programs.
			content, _ := os.ReadFile(path) // The daemon's temporary files come and go.
			d.search(content)
		}
		return nil
	}))
	d.searchLedger(t, cp)
	return d
}

func (d diskCopy) searchLedger(t *testing.T, cp *cluster.ControlPlane) {
	var own struct {
		Key    []byte
		Sealed string
	}
	require.NoError(t, json.Unmarshal(cp.ReadFile(host.StateDir+"/ledger.json"), &own))
	l, err := identity.Open(own.Sealed, own.Key)
	require.NoError(t, err)
	for tok := range l.Values() {
		d.tokens[tok] = true
	}
	ring, err := json.Marshal(l.Keyring(own.Key))
	require.NoError(t, err)
	d.search(ring)
}

func (d diskCopy) search(content []byte) {
	for _, tok := range musterToken.FindAll(content, -1) {
		d.tokens[token.Value(tok)] = true
	}
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			d.certs[string(pem.EncodeToMemory(block))] = true
		} else {
			d.keys[string(pem.EncodeToMemory(block))] = true
		}
	}
	for _, run := range base64Run.FindAll(content, -1) {
		if decoded, err := base64.StdEncoding.DecodeString(string(run)); err == nil && len(decoded) == 32 {
			d.secrets[[32]byte(decoded)] = true
		} else if err == nil {
			d.search(decoded)
		}
	}
}

func (d diskCopy) pairs() (pairs []tls.Certificate) {
	for cert := range d.certs {
		for key := range d.keys {
			if pair, err := tls.X509KeyPair([]byte(cert), []byte(key)); err == nil {
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs
}

func (d diskCopy) anySecret(fits func([32]byte) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(d.secrets)), fits)
}

// worth tries all that a copy holds on one unit of the cluster, and says what works.
func (d diskCopy) worth(t *testing.T, c *cluster.Cluster, cp *cluster.ControlPlane) map[string]bool {
	logsIn := func(tok token.Value) bool {
		_, ok := cp.Review(tok)
		return ok
	}
	current := emptyCopy()
	current.searchLedger(t, cp)
	return map[string]bool{
		"a key is still in the keyring": d.anySecret(func(key [32]byte) bool { return current.secrets[key] }),
		"a token logs in":               slices.ContainsFunc(slices.Collect(maps.Keys(d.tokens)), logsIn),
		"a key signs for accounts":      slices.ContainsFunc(d.accountTokens(t, c), logsIn),
		"a certificate logs in":         slices.ContainsFunc(d.pairs(), func(pair tls.Certificate) bool { return certificateLogsIn(t, c, cp, pair) }),
		"extension servers trust it":    d.trustedByExtensions(t, c),
		"a key poses as a daemon":       d.posesAsDaemon(t, c, cp),
		"a key opens the ledger": d.anySecret(func(key [32]byte) bool {
			_, err := identity.Open(c.Peers().AppBag(c.App)["muster-ledger"], key[:])
			return err == nil
		}),
		"a key opens an old Secret in etcd": d.opensSecret(t, c, "old"),
		"a key opens a new Secret in etcd":  d.opensSecret(t, c, "new"),
	}
}

// accountTokens signs the claims of a real token with each RSA key.
func (d diskCopy) accountTokens(t *testing.T, c *cluster.Cluster) (tokens []token.Value) {
	var issued struct{ Status struct{ Token string } }
	c.MustAdmin(http.MethodPost, "/api/v1/namespaces/default/serviceaccounts/deployer/token", `{"spec":{}}`, &issued)
	signed := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"RS256"}`)) + "." + strings.Split(issued.Status.Token, ".")[1]
	digest := sha256.Sum256([]byte(signed))
	for text := range d.keys {
		block, _ := pem.Decode([]byte(text))
		if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
			signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
			require.NoError(t, err)
			tokens = append(tokens, token.Value(signed+"."+base64.RawURLEncoding.EncodeToString(signature)))
		}
	}
	return tokens
}

// certificateLogsIn presents a certificate both as a client's and as a front proxy's.
func certificateLogsIn(t *testing.T, c *cluster.Cluster, cp *cluster.ControlPlane, pair tls.Certificate) bool {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, cp.Host.LocalAPIServer()+"/api", nil)
	require.NoError(t, err)
	request.Header.Set("X-Remote-User", "someone")
	response, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{
		RootCAs: c.CA.Pool(), GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil },
	}}).RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode != http.StatusUnauthorized
}

func (d diskCopy) trustedByExtensions(t *testing.T, c *cluster.Cluster) bool {
	var trust struct{ Data map[string]string }
	c.MustAdmin(http.MethodGet, "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication", "", &trust)
	bundles := trust.Data["requestheader-client-ca-file"] + trust.Data["client-ca-file"]
	require.NotEmpty(t, bundles)
	return d.anySecret(func(seed [32]byte) bool {
		derived, err := keys.Derive(seed[:])
		require.NoError(t, err)
		return strings.Contains(bundles, string(derived.FrontProxyCA)) || strings.Contains(bundles, string(derived.ClientCA))
	})
}

// posesAsDaemon reports whether the copy has the key of a certificate that the API server pins.
func (d diskCopy) posesAsDaemon(t *testing.T, c *cluster.Cluster, cp *cluster.ControlPlane) bool {
	pinned := emptyCopy()
	_, admission := c.Admin(http.MethodGet, "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", "")
	pinned.search(admission)
	pinned.search(cp.ReadFile(host.StateDir + "/authn-webhook.yaml"))
	require.NotEmpty(t, pinned.certs)
	pinned.keys = maps.Clone(d.keys)
	for seed := range d.secrets {
		pair, err := keys.DeriveWebhook(seed[:], cp.Name)
		require.NoError(t, err)
		pinned.keys[string(pair.Key)] = true
	}
	return len(pinned.pairs()) > 0
}

func (d diskCopy) opensSecret(t *testing.T, c *cluster.Cluster, name string) bool {
	stored, err := c.RealEtcd().Get(t.Context(), "/registry/secrets/default/"+name)
	require.NoError(t, err)
	parts := bytes.SplitN(stored, []byte(":"), 6)
	require.True(t, bytes.HasPrefix(stored, []byte("k8s:enc:secretbox:v1:")), "Secret %s is not under a key of Muster's", name)
	nonce, box := [24]byte(parts[5]), parts[5][24:]
	return d.anySecret(func(key [32]byte) bool {
		_, ok := secretbox.Open(nil, box, &nonce, &key)
		return ok
	})
}

func TestAStolenMachineIsWorthNothingOnceThePageIsFollowed(t *testing.T) {
	runFirst(t)
	c := cluster.Deploy(t, quick(cluster.Options{Name: "kubernetes-control-plane", Units: 2, Unwatched: true}))
	worker := c.AddPool("kubernetes-worker", 1).Worker(0)
	c.Settle()
	c.WaitActive()
	stolen, survivor := c.CP(0), c.CP(1)
	c.MustRun("user-create", juju.Params{"name": "ann"})
	o := newOperator(t, c)
	o.do(t, "kubectl create serviceaccount deployer")
	o.do(t, "kubectl create secret generic old --from-literal password=1")
	o.do(t, "kubectl create secret generic new --from-literal password=2")

	disk := copyDisk(t, stolen)
	for way, works := range disk.worth(t, c, survivor) {
		assert.True(t, works, "at first, %s", way)
	}
	stolen.Pause()
	stolen.Machine.Close()

	p := o.open(t, "a-machine-was-stolen.md", "juju")
	p.next("remove-unit")
	p.next("revoke-tokens")
	assert.False(t, slices.ContainsFunc(slices.Collect(maps.Keys(disk.tokens)), survivor.Accepts), "a token outlives step 1")
	p.next("rotate-keys")
	c.UpdateUntil("the rotations have ended", func() bool {
		return !strings.Contains(c.MustRun("list-keys", juju.Params{"format": "json"})["keys"], "waiting-for")
	})
	assert.NotRegexp(t, "staged|retir", p.next("list-keys"))
	p.next("revoke-tokens")
	assert.Contains(t, p.next("list-identities"), " current")
	p.next("restart")
	// The operator's shell fails a command that prints a token, as this one must.
	require.Equal(t, "juju run kubernetes-control-plane/leader get-kubeconfig", p.commands[0])
	p.commands[0] += " > kubeconfig-result"
	p.next("get-kubeconfig")
	p.next("add-unit")
	c.WaitActive()
	p.next("ledger.json")

	c.Use(append(worker.All(), token.Value(musterToken.FindString(o.read(t, "kubeconfig-result"))))...)
	c.MustAdmin(http.MethodGet, "/api/v1/namespaces/default/secrets/old", "", nil)
	c.MustAdmin(http.MethodPatch, "/api/v1/namespaces/default/secrets/new", `{"stringData": {"password": "3"}}`, nil)
	for _, cp := range c.ControlPlanes() {
		for way, works := range disk.worth(t, c, cp) {
			assert.False(t, works, "on %s, %s", cp, way)
		}
	}

	c.CP(2).Remove()
	c.Settle()
	t.Run("with Vault", func(t *testing.T) { vaultKeepsTheKeyOffTheDisk(t, c) })
}

func vaultKeepsTheKeyOffTheDisk(t *testing.T, c *cluster.Cluster) {
	cp := c.Leader()
	vault, relation := c.AddVault(1)
	c.UpdateUntil("the Secret is under Vault's key", func() bool {
		stored, err := c.RealEtcd().Get(t.Context(), "/registry/secrets/default/old")
		require.NoError(t, err)
		return bytes.HasPrefix(stored, []byte("k8s:enc:aescbc:v1:key1:"))
	})
	c.WaitActive()
	key := [32]byte([]byte(vault.Read(relation.UnitBag(cp.Unit)["secret_backend"] + "/kv/app")["encryption_key"]))
	require.True(t, copyDisk(t, cp).secrets[key], "it is in memory")
	require.NoError(t, os.RemoveAll(cp.Host.Path("/run")))
	assert.False(t, copyDisk(t, cp).secrets[key], "it is on the disk")

	require.NoError(t, cp.Machine.Reboot())
	out, err := runOnUnit(cp, strings.Join(cp.Machine.Command("muster-fetch-key"), " "), "")
	require.NoError(t, err, out)
	c.Eventually("the API server is back with no hook, and reads the Secret", func() bool {
		_, err := answerOf(cp.Try(cp.AdminToken(), http.MethodGet, "/api/v1/namespaces/default/secrets/old", ""))
		return err == nil
	})
}
