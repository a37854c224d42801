package keyring

import (
	"bytes"
	"crypto/hkdf"
	"crypto/sha256"
	"slices"
	"time"
)

// Name is a purpose's name, as rotate-keys takes it.
type Name string

// The purposes.
const (
	// Ledger seals the ledger.
	Ledger Name = "ledger"
	// ServiceAccount signs service-account tokens. Its secret is a private key in PEM.
	ServiceAccount Name = "service-account"
	// FrontProxy seeds the front-proxy CA, its one certificate, and the client CA.
	FrontProxy Name = "front-proxy"
	// Webhook seeds the certificate of each unit's daemon.
	Webhook Name = "webhook"
	// Encryption encrypts the Secrets in etcd.
	Encryption Name = "encryption"
	// NodeClaims stamps the claims of joined nodes.
	NodeClaims Name = "node-claims"
	// KubeletServing seeds the CA of joined nodes' serving certificates.
	KubeletServing Name = "kubelet-serving"
)

// SecretSize is the length of every secret but the service-account key, in bytes.
const SecretSize = 32

// Purpose is what a key is for, and how it is replaced.
type Purpose struct {
	Name Name
	// Lead is how long a routine rotation waits once every unit trusts the new
	// key, and Grace how long once every unit uses it.
	Lead, Grace time.Duration
	// KeepsRetired keeps old keys for reading, until an urgent rotation.
	KeepsRetired bool
}

// Purposes has a row for each key that Muster makes.
var Purposes = []Purpose{
	{Name: Ledger},
	// A kubelet renews each pod's token within a day, however long it is valid.
	{Name: ServiceAccount, Grace: 25 * time.Hour},
	// Extension API servers learn of a CA through a watch, which may have to reconnect.
	{Name: FrontProxy, Lead: time.Minute},
	// API servers learn of a certificate for admission in the same way.
	{Name: Webhook, Lead: time.Minute},
	// Older backups of etcd still open.
	{Name: Encryption, KeepsRetired: true},
	// The daemons stamp every claim again meanwhile.
	{Name: NodeClaims, Grace: time.Minute},
	// A serving certificate lasts a day.
	{Name: KubeletServing, Grace: 25 * time.Hour},
}

// Names returns the name of every purpose.
func Names() []Name {
	names := make([]Name, len(Purposes))
	for i, p := range Purposes {
		names[i] = p.Name
	}
	return names
}

// Purpose returns the name's row in Purposes.
func (n Name) Purpose() Purpose {
	if i := slices.Index(Names(), n); i >= 0 {
		return Purposes[i]
	}
	return Purpose{Name: n}
}

// NewKey returns a key of the purpose, to be staged or to start a set with.
func (n Name) NewKey(secret Secret, now time.Time) Key {
	key := Key{ID: secret.ID(n), Created: now, Secret: secret}
	if n == Ledger {
		key.Secret = nil
	}
	return key
}

// Start returns a set with its first key.
func Start(first Key) Set {
	first.State, first.First = Active, true
	return Set{Serial: 1, Keys: []Key{first}}
}

// Inherit returns the ring that a ledger of format 1 stands for, given the two
// keys that its ledger.json holds. It must never change: a backup from before a
// refresh opens what was encrypted after it.
func Inherit(serviceAccount, sealing Secret) Ring {
	ring := Ring{}
	for _, purpose := range Names() {
		var secret Secret
		switch purpose {
		case Ledger:
			secret = sealing
		case ServiceAccount:
			secret = serviceAccount
		case FrontProxy:
			secret = frontProxyOf(serviceAccount)
		default:
			// The stock charm shows its service-account key to every reader of the
			// model, so that alone will not do. The length is within HKDF's limit.
			secret, _ = hkdf.Key(sha256.New, slices.Concat(sealing, bytes.TrimSpace(serviceAccount)), nil, "muster "+string(purpose), SecretSize)
		}
		ring[purpose] = Start(purpose.NewKey(secret, time.Time{}))
	}
	return ring
}

// frontProxyOf gives the seed of the certificates that format 1 derived from the service-account key.
func frontProxyOf(serviceAccount Secret) Secret {
	seed, _ := hkdf.Extract(sha256.New, bytes.TrimSpace(serviceAccount), nil) // It fails only in FIPS mode, for a short secret.
	return seed
}

// FrontProxyIsDerived reports whether the front-proxy CA can still be worked out from the service-account key.
func (r Ring) FrontProxyIsDerived() bool {
	return frontProxyOf(r[ServiceAccount].Active().Secret).ID(FrontProxy) == r[FrontProxy].Active().ID
}
