package stock

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/machine"
)

var (
	cniPlugins = sync.OnceValues(machine.CNIPluginsResource)
	signingKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })
)

// hook is one run of the stock charm. A hook tool that fails stops the test.
type hook struct {
	*unit
	tools *hooktool.Client
	leads bool
}

func (s *Site) dispatch(c *juju.Context) error {
	if slices.Contains([]string{"update-status", "stop", "remove"}, c.Record.Hook) {
		return nil
	}
	if s.options.Mode != cluster.Packed {
		s.Advance(2 * time.Second)
	}
	h := hook{unit: s.unit(c.Unit), tools: c.Client(), leads: c.Unit.IsLeader()}
	h.useVault(c.Environ()["JUJU_MODEL_UUID"])
	status := hooktool.Status{State: hooktool.Waiting, Message: "Waiting for relations"}
	if h.reconcile() {
		status = hooktool.Status{State: hooktool.Active, Message: "Ready"}
	}
	return h.tools.SetStatus(status)
}

func (h hook) reconcile() (ready bool) {
	var config struct {
		Channel string `json:"channel"`
	}
	h.check(h.tools.Config(&config))
	h.requestCertificates()
	name, key := h.clusterNameAndKey()
	if key == "" || !h.writeCertificates() {
		return false
	}
	h.installSnaps(config.Channel)
	h.write(host.ServiceAccountKey, key)
	switch {
	case h.options.TokenFile:
		h.serveTokenFile()
	case h.options.Reactive:
		h.serveReactiveSecrets()
	default:
		h.serveSecrets()
	}
	for _, snap := range []string{"kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy"} {
		h.configure(snap, []string{"--v=2"}, false)
	}
	h.publish("cni", juju.Bag{"kubeconfig-hash": "0"})
	h.publish("kube-control", juju.Bag{
		"api-endpoints": encode([]string{"https://" + h.Address() + ":6443"}), "cluster-tag": name, "default-cni": `""`,
		"domain": "cluster.local", "enable-kube-dns": "False", "has-xcp": "false", "port": "53", "registry-location": "registry.example.test/cdk",
	})
	return true
}

// clusterNameAndKey gives nothing on a follower until the leader has made both.
func (h hook) clusterNameAndKey() (name, key string) {
	nameKey, keyKey := "cluster-name", "service-account-key"
	var bag juju.Bag
	var err error
	peers := h.relations("peer")
	switch {
	case h.options.usesLeaderSettings():
		nameKey, keyKey = "cluster_tag", host.ServiceAccountKey
		bag, err = h.tools.LeaderSettings()
	case len(peers) == 0:
		return "", ""
	default:
		bag, err = h.tools.AppBag(peers[0], h.App.Name)
	}
	h.check(err)
	if name, key = bag[nameKey], bag[keyKey]; !h.leads || name != "" && key != "" {
		return name, key
	}
	if name == "" {
		name = "kubernetes-" + strings.ToLower(rand.Text())
	}
	if key == "" {
		key = h.newKey()
	}
	if made := (juju.Bag{nameKey: name, keyKey: key}); h.options.usesLeaderSettings() {
		h.App.SetLeaderSettings(made)
	} else {
		_, err = h.tools.UpdateAppBag(peers[0], made)
		h.check(err)
	}
	return name, key
}

func (h hook) newKey() string {
	if old := h.read(host.ServiceAccountKey); old != "" {
		return old
	}
	key, err := signingKey()
	h.check(err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	h.check(err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func (h hook) requestCertificates() {
	sans := []string{
		h.Address(), "127.0.0.1", h.Host.Hostname, h.Host.FQDN, "10.152.183.1", "kubernetes", "kubernetes.cluster.local",
		"kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local",
	}
	h.publish("certificates", juju.Bag{
		"unit_name": h.prefix(), "common_name": h.Address(), "sans": encode(slices.Sorted(slices.Values(sans))),
		"certificate_name": "certificate-of-" + h.prefix(), "client_cert_requests": `{"system:kube-apiserver": {"sans": null}}`,
	})
}

func (h hook) prefix() string { return strings.ReplaceAll(h.Name, "/", "_") }

func (h hook) writeCertificates() bool {
	ca, etcd := h.merged("certificates"), h.merged("etcd")
	var clients map[string]juju.Bag
	if json.Unmarshal([]byte(ca[h.prefix()+".processed_client_requests"]), &clients) != nil || etcd["connection_string"] == "" {
		return false
	}
	client := clients["system:kube-apiserver"]
	for path, content := range map[string]string{
		host.CACert: ca["ca"], host.ServerCert: ca[h.prefix()+".server.cert"], host.ServerKey: ca[h.prefix()+".server.key"],
		host.ClientCert: client["cert"], host.ClientKey: client["key"],
		host.EtcdCA: etcd["client_ca"], host.EtcdCert: etcd["client_cert"], host.EtcdKey: etcd["client_key"],
	} {
		h.write(path, content)
	}
	return true
}

func (h hook) relations(endpoint string) []hooktool.RelationID {
	ids, err := h.tools.RelationIDs(endpoint)
	h.check(err)
	return ids
}

// remote is the databag of one joined unit.
type remote struct {
	relation hooktool.RelationID
	unit     string
	bag      juju.Bag
}

func (h hook) remotes(endpoint string) (remotes []remote) {
	for _, id := range h.relations(endpoint) {
		units, err := h.tools.Members(id)
		h.check(err)
		for _, unit := range units {
			bag, err := h.tools.UnitBag(id, unit)
			h.check(err)
			remotes = append(remotes, remote{id, unit, bag})
		}
	}
	return remotes
}

func (h hook) merged(endpoint string) juju.Bag {
	merged := juju.Bag{}
	for _, r := range h.remotes(endpoint) {
		for key, value := range r.bag {
			merged[key] = value
		}
	}
	return merged
}

func (h hook) publish(endpoint string, bag juju.Bag) {
	for _, id := range h.relations(endpoint) {
		_, err := h.tools.UpdateUnitBag(id, bag)
		h.check(err)
	}
}

func encode[T any](value T) string {
	text, _ := json.Marshal(value) // Only strings, and maps and slices of them.
	return string(text)
}
