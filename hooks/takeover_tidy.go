package hooks

import (
	"fmt"
	"strconv"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/stock"
)

// sweptFile holds how many revoked tokens the ledger had when this unit last
// found no Secret left for any of them.
const sweptFile = host.StateDir + "/secrets-swept"

// keepStockPeerKeys gives stock units the cluster's key and name when they are
// to come back. It removes the key when none is left: any reader of the model
// can see that databag.
var keepStockPeerKeys = reactive.Handler{
	Name: "keep-stock-peer-keys",
	When: []reactive.Condition{nextLedger.Known},
	Run: func(u *reactive.Unit) error {
		l, _ := nextLedger.Of(u)
		update := hooktool.Bag{stock.PeerKey: ""}
		switch {
		case l.Takeover.Leaving != 0:
			update = hooktool.Bag{stock.PeerKey: string(l.ServiceAccountKey), stock.PeerName: l.ClusterName}
		case l.Takeover.Open():
			return nil
		}
		id, _ := peerRelation.Of(u) // Known, or there were no draft.
		_, err := u.Juju.UpdateAppBag(id, update)
		return err
	},
}

// renewAddonsKubeconfig keeps the shared admin token out of the one kubeconfig
// of the stock charm's that no service of Muster's writes.
var renewAddonsKubeconfig = reactive.Handler{
	Name: "renew-addons-kubeconfig",
	When: []reactive.Condition{hasFile(stock.AddonsKubeconfig), ownTokens.Known, hasFile(host.CACert)},
	Run: func(u *reactive.Unit) error {
		tokens, _ := ownTokens.Of(u)
		ca, err := u.Host.ReadFile(host.CACert)
		if err != nil {
			return err
		}
		config := kubeconfig.Config{Server: u.Host.LocalAPIServer(), CA: ca, User: "admin", Token: tokens[identity.Admin]}
		return service.WriteFiles(u.Host, service.Private(stock.AddonsKubeconfig, config.YAML()))
	},
}

// deleteDeadSecrets keeps a stock webhook from accepting what Muster has ended.
var deleteDeadSecrets = reactive.Handler{
	Name: "delete-dead-secrets",
	When: []reactive.Condition{isLeader, notDying, servedLedger.Known},
	Run: func(u *reactive.Unit) error {
		ledger, _ := servedLedger.Of(u)
		leaving := ledger.Takeover.Leaving != 0
		if !ledger.TookOver && !leaving || inWorkerHook(u) || swept(u, ledger) {
			return nil
		}
		p, err := takeoverProgress(u, ledger)
		if err != nil {
			return err
		}
		return withAPI(func(u *reactive.Unit, client *kube.Client) error {
			secrets, err := client.Secrets(u.Context(), kube.SystemNamespace)
			if err != nil {
				return err
			}
			dead, spared := stock.DeadSecrets(secrets, ledger.Revoked, len(p.stock) > 0 && !leaving)
			if err := deleteSystemSecrets(u, client, dead); err != nil || spared {
				return err
			}
			_, err = u.Host.WriteFile(sweptFile, revokedCount(ledger), 0o600)
			return err
		})(u)
	},
}

func swept(u *reactive.Unit, ledger *identity.Ledger) bool {
	return len(ledger.Revoked) == 0 || u.Host.Holds(sweptFile, revokedCount(ledger), 0o600)
}

func revokedCount(ledger *identity.Ledger) []byte { return []byte(strconv.Itoa(len(ledger.Revoked))) }

func deleteSystemSecrets(u *reactive.Unit, client *kube.Client, names []string) error {
	for _, name := range names {
		if err := client.DeleteSecret(u.Context(), kube.SystemNamespace, name); err != nil {
			return err
		}
	}
	return nil
}

var summariseTakeover = reactive.Handler{
	Name: "summarise-takeover",
	Run: func(u *reactive.Unit) error {
		s, err := serving.Of(u)
		if err != nil && u.Host.Exists(takeoverFile) {
			u.Warn("the stock charm's tokens work on until the leader has taken over")
		}
		if err != nil || !s.ledger.TookOver || s.ledger.Takeover.Leaving != 0 {
			return fatalOnly(err)
		}
		if s.ledger.Takeover.Open() {
			p, err := takeoverProgress(u, s.ledger)
			if err != nil {
				return err
			}
			if len(p.stock) > 0 {
				u.Warn("still on the stock charm: %s", identity.Some(p.stock, fewNames))
			}
		}
		warnOfStockTokens(u, s.ledger)
		return nil
	},
}

func warnOfStockTokens(u *reactive.Unit, ledger *identity.Ledger) {
	var admins []string
	orphans, borrowers := 0, 0
	for r := range ledger.Records() {
		switch {
		case r.Origin() == identity.Orphaned:
			orphans++
		case r.Origin() == identity.Shared && r.IsAdmin():
			admins = append(admins, r.ID())
		}
	}
	for _, h := range ledger.Holders {
		if h.Borrows() {
			borrowers++
		}
	}
	if len(admins) > 0 {
		when := ""
		if borrowers > 0 {
			when = fmt.Sprintf("once %s been rotated, ", counted(borrowers, "more unit has", "more units have"))
		}
		u.Warn("%s: %sjuju run %s/leader revoke-tokens token-id=%s",
			counted(len(admins), "shared admin token still works", "shared admin tokens still work"), when, u.Env.Application(), admins[0])
	}
	if orphans > 0 {
		u.Warn("%s (list-identities role=user)", counted(orphans, "orphaned token", "orphaned tokens"))
	}
}
