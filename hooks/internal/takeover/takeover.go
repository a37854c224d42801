// Package takeover is all that the hooks know of the stock charm: how to take
// over a unit and a cluster from it, and how to hand them back.
package takeover

import (
	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/tlscerts"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/stock"
)

// Feature is the takeover's handlers and actions, and what they need of others.
type Feature struct {
	API      reactive.Input[*kube.Client]
	Services reactive.Input[*service.Manager]
	// Attached is the kubernetes resource, and Running what Muster has started.
	Attached, Running reactive.Input[service.Release]
	// Readable is unmet while the stock charm would lack the key to the Secrets.
	Readable reactive.Condition
	// ForgetKeys has Muster find out afresh how the API server encrypts Secrets.
	ForgetKeys func(*reactive.Unit) error
}

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{
		phase.Prepare: {
			{Name: "take-over-unit", Gate: true, Run: f.takeOverUnit},
			{Name: "honour-stock-secrets", Run: reactive.With(ledger.Open, honourStockSecrets)},
			{Name: "name-certificate-logins", Run: reactive.With(model.Options, nameCertificateLogins)},
		},
		phase.Share: {{Name: "keep-stock-peer-keys", Run: reactive.With(ledger.Next, keepStockPeerKeys)}},
		// By now the API server has had its turn to restart.
		phase.Cluster: {
			{Name: "remove-stock-webhook", When: reactive.All(model.HasFile(mark.Path), reactive.Has(f.Running)), Run: reactive.With(f.Services, removeStockWebhook)},
			{Name: "announce-takeover", Run: reactive.With(model.PeerRelation, announceTakeover)},
			{Name: "ignore-stock-secrets", When: model.HasFile(host.StockKubeconfig), Run: reactive.With(ledger.Served, ignoreStockSecrets)},
			{
				Name: "renew-addons-kubeconfig", When: reactive.All(model.HasFile(stock.AddonsKubeconfig), model.HasFile(host.CACert)),
				Run: reactive.With(ledger.OwnTokens, renewAddonsKubeconfig),
			},
			{Name: "delete-dead-secrets", When: model.Leading, Run: model.UsingAPI(reactive.With(ledger.Current, f.deleteDeadSecrets))},
			{Name: "summarise-rollback", When: isLeaving, Run: reactive.With2(ledger.Open, f.Services, f.summariseRollback)},
		},
		phase.Deliver: {{Name: "summarise-takeover", Run: summariseTakeover}},
		phase.Remove:  {{Name: "remove-stock-files", Run: f.removeStockFiles}},
	}
}

// Actions implements reactive.Feature.
func (f Feature) Actions() []reactive.Action {
	return []reactive.Action{reactive.NewAction("prepare-rollback", f.prepareRollback)}
}

// Happened reports whether the stock charm has run the cluster.
func Happened(u *reactive.Unit) (bool, error) {
	o, err := ledger.Open(u)
	return err == nil && o.Ledger.TookOver, err
}

// Leaving reports whether prepare-rollback is in force. It is not while there is no ledger yet.
func Leaving(u *reactive.Unit) (bool, error) {
	o, err := ledger.Open(u)
	if reactive.IsWaiting(err) {
		return false, nil
	}
	return err == nil && o.Ledger.Takeover.Leaving != 0, err
}

var isLeaving = reactive.With(Leaving, func(_ *reactive.Unit, leaving bool) error { return model.SkipUnless(leaving) })

// MadeAddon reports whether the stock charm's cdk-addons made an object.
func MadeAddon(live kube.Object) bool { return live.Labels["cdk-addons"] == "true" }

// SparesRestart is unmet while Muster has asked for a name that the stock
// charm's certificate lacks, which would cost the takeover a second restart.
func SparesRestart(certificates reactive.Input[tlscerts.Set]) reactive.Condition {
	return reactive.With(certificates, func(u *reactive.Unit, set tlscerts.Set) error {
		return model.SkipUnless(len(set.Missing) == 0 || !mark.Exists(u.Host))
	})
}
