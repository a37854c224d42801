// Package joined lets machines that Juju does not manage join a pool. It makes
// join tokens, and keeps what those machines and their makers need in Kubernetes.
//
// No hook runs when one joins: that is between it and the daemon, as package
// claim describes. A cluster that has never had a join token gets nothing here.
package joined

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/cni"
	"github.com/muster-charm/muster/lib/relation/kubedns"
	"github.com/muster-charm/muster/lib/relation/tlscerts"
	"github.com/muster-charm/muster/lib/words"
)

// Feature is the handlers and the action of joined nodes, and what they need of others.
type Feature struct {
	API reactive.Input[*kube.Client]
	// WebhookCerts are the certificates of every unit's daemon.
	WebhookCerts reactive.Input[[]byte]
	// NoDaemon says that some unit is about to run without that daemon.
	NoDaemon     reactive.Input[bool]
	Certificates reactive.Input[tlscerts.Set]
	// Endpoints are the URLs at which workers reach the API, sorted.
	Endpoints reactive.Input[[]string]
	DNS       reactive.Input[kubedns.Service]
	Network   reactive.Input[cni.Network]
}

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	keeping := reactive.All(model.Leading, begun)
	return reactive.Schedule{
		phase.Services: {{Name: "give-daemon-keys", Gives: &keysGiven, When: reactive.All(model.Staying, begun), Run: reactive.With(ledger.Keys, giveKeys)}},
		phase.Cluster: {
			{Name: "open-joining", When: keeping, Run: model.UsingAPI(reactive.With3(f.API, f.WebhookCerts, f.NoDaemon, openJoining))},
			{Name: "publish-join-settings", When: keeping, Run: model.UsingAPI(reactive.With2(f.API, f.settings, publishSettings))},
			{Name: "keep-join-secrets", When: keeping, Run: model.UsingAPI(reactive.With2(f.API, ledger.Current, f.keepSecrets))},
		},
		phase.Deliver: {{Name: "warn-of-join-tokens", When: begun, Run: reactive.With(ledger.Served, warn)}},
	}
}

// Actions implements reactive.Feature.
func (f Feature) Actions() []reactive.Action {
	return []reactive.Action{reactive.NewAction("create-join-token", f.createJoinToken).Revealing("token", "cloud-init")}
}

// begun is the condition that the cluster has had a join token.
func begun(u *reactive.Unit) error {
	l, err := ledger.Served(u)
	if err == nil && !l.Joining.Begun() {
		return reactive.Skip
	}
	return err
}

func warn(u *reactive.Unit, l *identity.Ledger) error {
	var ending []string
	for _, r := range l.EndingJoinTokens(u.Now()) {
		ends := "expires"
		if r.StateAt(u.Now()) == identity.Expired {
			ends = "expired"
		}
		ending = append(ending, fmt.Sprintf("%s of pool %s %s at %s", r.ID(), r.Holder.Application(), ends, r.Due.Format(time.RFC3339)))
	}
	if len(ending) > 0 {
		u.Warn("join token %s: run create-join-token, give new machines that token, and revoke the old", words.List(ending, words.InStatus))
	}
	for _, pool := range l.Joining.Pools {
		if slices.Contains(l.Applications(), pool) {
			u.Warn("%s is both an application and a pool of joined nodes, so they share labels and pods: give one another name", pool)
		}
	}
	if barred := l.Joining.BarredNodes(); len(barred) > 0 {
		u.Warn("barred from joining until rotate-tokens node=<name>: %s", words.List(barred, words.InStatus))
	}
	return nil
}
