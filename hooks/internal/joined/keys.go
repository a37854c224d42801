package joined

import (
	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/keys"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/state"
)

var (
	daemonsKeys = state.Record[claim.Keys]{Path: host.JoinedDir + "/" + claim.KeysFile}
	keysGiven   reactive.Result[struct{}]
)

// giveKeys lets the daemon stamp claims and sign serving certificates.
func giveKeys(u *reactive.Unit, ring keyring.Ring) error {
	ca, err := keys.ServingCA(ring[keyring.KubeletServing].Active().Secret)
	if err != nil {
		return err
	}
	given := claim.Keys{ServingCert: ca.Cert, ServingKey: ca.Key}
	for _, key := range ring[keyring.NodeClaims].Trusted() {
		switch stamp := (claim.Key{ID: key.ID, Secret: key.Secret}); key.State {
		case keyring.Active:
			given.Active = stamp
		case keyring.Staged:
			given.Staged = append(given.Staged, stamp)
		default:
			given.Retiring = append(given.Retiring, stamp)
		}
	}
	return daemonsKeys.Save(u.Host, given)
}

// KeyUsers returns what a rotation of the keys of joined nodes waits for. Until
// the first join token nothing uses them. ServerHasKeys is the API server's condition.
func KeyUsers(serverHasKeys reactive.Condition) []ledger.KeyUser {
	inUse := func(u *reactive.Unit) bool { return begun(u) == nil }
	onceInUse := func(met reactive.Condition) reactive.Condition {
		return func(u *reactive.Unit) error {
			if !inUse(u) {
				return nil
			}
			return met(u)
		}
	}
	given := reactive.Has(keysGiven.Of)
	return []ledger.KeyUser{
		{Purpose: keyring.NodeClaims, Applied: onceInUse(given)},
		{
			Purpose: keyring.KubeletServing, Applied: onceInUse(reactive.All(given, serverHasKeys)),
			Affected: func(u *reactive.Unit, urgent bool) string {
				if !urgent || !inUse(u) {
					return ""
				}
				return "logs, exec and metrics of each joined node, until its kubelet renews its serving certificate within a day"
			},
		},
	}
}
