package stock_test

import (
	"encoding/pem"
	"strings"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/stock"
	"github.com/muster-charm/muster/lib/token"
)

const (
	charms = "juju.is/token-auth"
	minted = "muster_0123456789ab_Xq3v9LmT0pWc7RkZ2sYb8HdJ5nFg4AeUXq3v9LmT0pW"
)

func secret(name, kind, password, user, groups string) kube.Secret {
	return kube.Secret{
		Meta: kube.Meta{Name: name}, Type: kind,
		Data: map[string][]byte{"password": []byte(password), "username": []byte(user), "groups": []byte(groups)},
	}
}

func subjects(tokens *stock.Tokens) map[string]identity.Subject {
	all := map[string]identity.Subject{}
	for _, t := range tokens.Foreign() {
		all[t.Value.Reveal()] = t.Subject
	}
	return all
}

func TestTokensAreReadAsTheStockWebhookReadsThem(t *testing.T) {
	var tokens stock.Tokens
	tokens.AddAdmin("boot")
	require.NoError(t, tokens.AddFile("the file", []byte(
		"# File-based authentication was removed in Charmed Kubernetes 1.19\n\nrow,carol,c1,\"dev,qa\"\r\nbare,system:kube-proxy,kube_proxy\nsecret-alone\n"+minted+",eve,e\n")))
	tokens.AddSecrets([]kube.Secret{
		secret("a", charms, "kubelet-0::x", "system:node:n1", "system:nodes"),
		secret("b", charms, "system:kube-scheduler::y::z", "system:kube-scheduler", ""),
		secret("c", "Opaque", "plain", "early", ""),
		secret("d", "Opaque", "plain", "late", "dev, ops"),
		secret("e", charms, "row", "not-carol", ""),
		secret("f", charms, "boot", "not-admin", ""),
		secret("g", "Opaque", "secret with spaces", "database", ""),
		secret("h", "Opaque", minted, "eve", ""),
		{Meta: kube.Meta{Name: "tls"}, Data: map[string][]byte{"tls.key": []byte("key")}},
	})
	assert.Equal(t, map[string]identity.Subject{
		"boot":                        {User: "admin", UID: "admin", Groups: []string{"system:masters"}},
		"row":                         {User: "carol", UID: "c1", Groups: []string{"dev", "qa"}},
		"bare":                        {User: "system:kube-proxy", UID: "kube_proxy"},
		"kubelet-0::x":                {User: "system:node:n1", UID: "kubelet-0", Groups: []string{"system:nodes"}},
		"system:kube-scheduler::y::z": {User: "system:kube-scheduler", UID: "system:kube-scheduler::y"},
		"plain":                       {User: "late", UID: "late", Groups: []string{"dev"}},
	}, subjects(&tokens))

	flaws := strings.Join(tokens.Flaws, "\n")
	assert.Len(t, tokens.Flaws, 4, flaws)
	for _, source := range []string{"the file line 5", "Secret d", "Secret g", "Secret h"} {
		assert.Contains(t, flaws, source)
	}
	assert.NotRegexp(t, "secret-alone|secret with|"+minted, flaws)
}

func TestAFileWithNothingButFaultsCannotBeRead(t *testing.T) {
	var tokens stock.Tokens
	assert.NoError(t, tokens.AddFile("the file", nil))
	assert.NoError(t, tokens.AddFile("the file", []byte("# a comment\n")))
	assert.ErrorContains(t, tokens.AddFile("the file", []byte("\x00\x00\x00\x00")), "cannot read the file: line 1")
}

func TestADepositKeepsItsSubjectAndIsNeverHandedOut(t *testing.T) {
	var local, stored stock.Tokens
	require.NoError(t, local.AddFile("the file", []byte("a::b,system:node:n1,kubelet-0,system:nodes\n")))
	stored.AddSecrets([]kube.Secret{local.All[0].Deposit("0123")})
	assert.Equal(t, subjects(&local), subjects(&stored))
	assert.Empty(t, stored.Holdings([]*identity.Holder{asking("vm/0", 1, "system:node:n1")}, nil))
}

func asking(unit string, relation int, user string) *identity.Holder {
	return &identity.Holder{Key: identity.Key{Kind: identity.Requirer, Name: unit}, Relation: relation, Request: identity.Request{User: user}}
}

func TestHoldingsGoByUserAndByWhatWasPublished(t *testing.T) {
	var tokens stock.Tokens
	tokens.AddSecrets([]kube.Secret{
		secret("a", charms, "admin::a", "admin", "system:masters"),
		secret("b", charms, "kube-proxy::p", "system:kube-proxy", ""),
		secret("c", charms, "kubelet-0::old", "system:node:n1", "system:nodes"),
		secret("d", charms, "kubelet-0::new", "system:node:n1", "system:nodes"),
		secret("e", charms, "kubelet-0::two", "system:node:n2", "system:nodes"),
		secret("f", charms, "e2e/0::e", "e2e/0", "system:masters"),
		secret("g", charms, "cp/1::k", "system:node:c1", "system:nodes"),
		secret("h", charms, "cp/1::m", "system:cos:c1", "system:cos"),
	})
	units := []*identity.Holder{
		{Key: identity.Key{Kind: identity.ControlPlane, Name: "cp/1"}},
		asking("e2e/0", 3, "e2e/0"), asking("metal/0", 1, "system:node:n1"), asking("metal/1", 1, "system:node:n1"),
		asking("vm/0", 2, "system:node:n2"), asking("vm/1", 2, "system:node:unanswered"), asking("vm/2", 2, "system:node:overwritten"),
	}
	type held = map[identity.Role]token.Value
	holdings := func(published kubecontrol.Creds) map[string]held {
		all := map[string]held{}
		for _, h := range tokens.Holdings(units, published) {
			all[h.Key.Name] = h.Tokens
		}
		return all
	}
	want := map[string]held{
		"cp/1":    {"admin": "admin::a", "proxy": "kube-proxy::p", "kubelet": "cp/1::k", "metrics": "cp/1::m"},
		"e2e/0":   {"client": "admin::a", "kubelet": "e2e/0::e"},
		"metal/0": {"client": "admin::a", "proxy": "kube-proxy::p", "kubelet": "kubelet-0::new"},
		"vm/0":    {"client": "admin::a", "proxy": "kube-proxy::p", "kubelet": "kubelet-0::two"},
	}
	assert.Equal(t, want, holdings(nil))

	delete(want, "metal/0")
	want["metal/1"] = held{"client": "admin::a", "proxy": "kube-proxy::p", "kubelet": "kubelet-0::old"}
	want["vm/2"] = held{"client": "admin::a", "proxy": "kube-proxy::p"}
	assert.Equal(t, want, holdings(kubecontrol.Creds{
		"system:node:n1":          {Scope: "metal/1", Kubelet: "kubelet-0::old"},
		"system:node:overwritten": {Scope: "vm/2", Kubelet: "kubelet-0::two"},
	}))
}

func TestDeadSecretsSpareWhatAStockUnitWouldMakeAgain(t *testing.T) {
	secrets := []kube.Secret{
		secret("admin", charms, "a", "admin", ""), secret("ann", charms, "b", "ann", ""),
		secret("copy", "Opaque", "a", "admin", ""), secret("live", charms, "c", "bob", ""),
	}
	revoked := []token.Hash{token.Value("a").Hash(), token.Value("b").Hash()}
	names, spared := stock.DeadSecrets(secrets, revoked, false)
	assert.Equal(t, []string{"admin", "ann", "copy"}, names)
	assert.False(t, spared)
	names, spared = stock.DeadSecrets(secrets, revoked, true)
	assert.Equal(t, []string{"ann", "copy"}, names)
	assert.True(t, spared)
}

func TestTheKeyAndTheNameComeFromTheFirstPlaceToHaveThem(t *testing.T) {
	key := func(text string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: []byte(text)}))
	}
	old := hooktool.Bag{host.ServiceAccountKey: key("leader"), "cluster_tag": "leader"}
	for want, traces := range map[string]stock.Traces{
		"peers":  {Peers: hooktool.Bag{stock.PeerKey: key("peers"), stock.PeerName: "peers"}, LeaderSettings: old, KeyFile: []byte(key("file"))},
		"leader": {Peers: hooktool.Bag{stock.PeerKey: "garbled"}, LeaderSettings: old, KeyFile: []byte(key("file")), PublishedName: "file"},
		"file":   {Peers: hooktool.Bag{stock.PeerKey: strings.TrimSpace(key("file"))}, KeyFile: []byte(key("file")), PublishedName: "file"},
	} {
		got, err := traces.Key()
		require.NoError(t, err)
		assert.Equal(t, []string{key(want), want}, []string{string(got), traces.Name()})
		assert.True(t, traces.Any())
	}
	_, err := stock.Traces{}.Key()
	assert.ErrorIs(t, err, errors.NotFound)
	_, err = stock.Traces{KeyFile: []byte("garbled")}.Key()
	assert.ErrorIs(t, err, errors.NotValid)
	assert.False(t, stock.Traces{}.Any())
}

func TestTheWebhookOfAnOlderReleaseIsFoundOnItsOwnAddress(t *testing.T) {
	h := &host.Host{Root: t.TempDir()}
	assert.Equal(t, "127.0.0.1:5000", stock.WebhookAddress(h))
	_, err := h.WriteFile(host.StockWebhookDir+"/auth-webhook-conf.yaml", []byte(`
clusters: [{name: authn, cluster: {server: "https://192.0.2.7:5000/v1beta1"}}]
users: [{name: kube-apiserver}]
contexts: [{name: authn, context: {cluster: authn, user: kube-apiserver}}]
current-context: authn`), 0o600)
	require.NoError(t, err)
	assert.Equal(t, "192.0.2.7:5000", stock.WebhookAddress(h))
}
