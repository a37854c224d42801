package hooks

import (
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/relation/tokens"
	"github.com/muster-charm/muster/lib/token"
)

// publishCredentials hands each relation the active tokens of its own units. A
// token is made active only after every control-plane unit has served it.
var publishCredentials = reactive.Handler{
	Name: "publish-credentials",
	When: []reactive.Condition{nextLedger.Known},
	Run: func(u *reactive.Unit) error {
		l, _ := nextLedger.Of(u)
		err := setOnRelations(u, identity.Requirer, kubecontrol.CredsKey, func(relation int) string {
			return credsFor(l.Ledger, relation).Encode()
		})
		if err != nil {
			return err
		}
		return setOnRelations(u, identity.Scraper, tokens.Key, func(relation int) string {
			return tokens.Encode(metricsTokensFor(l.Ledger, relation))
		})
	},
}

// withdrawCredentials deletes a former leader's copy. A worker merges all
// units' databags key by key, so that copy could hide the leader's.
var withdrawCredentials = reactive.Handler{
	Name: "withdraw-credentials",
	When: []reactive.Condition{isFollower},
	Run: func(u *reactive.Unit) error {
		nothing := func(int) string { return "" }
		if err := setOnRelations(u, identity.Requirer, kubecontrol.CredsKey, nothing); err != nil {
			return err
		}
		return setOnRelations(u, identity.Scraper, tokens.Key, nothing)
	},
}

func setOnRelations(u *reactive.Unit, kind identity.Kind, key string, value func(relation int) string) error {
	ids, err := relationsOf(u, kind)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if _, err := u.Juju.UpdateUnitBag(id, hooktool.Bag{key: value(id.N)}); err != nil && !vanished(err) {
			return err
		}
	}
	return nil
}

func credsFor(ledger *identity.Ledger, relation int) kubecontrol.Creds {
	creds := kubecontrol.Creds{}
	for _, h := range ledger.Holders {
		if h.Kind != identity.Requirer || h.Relation != relation {
			continue
		}
		switch credentials, ready := h.Credentials(); {
		case !ready:
		case !ledger.WantsSecret(h):
			creds[h.Granted] = credsEntry(h, credentials)
		case h.Secret.Content != "":
			creds[h.Granted] = kubecontrol.Entry{Scope: h.Name, SecretID: h.Secret.URI, Revision: h.Secret.Content}
		}
	}
	return creds
}

// credsEntry gives a requirer that is not a node its client token in every field.
func credsEntry(h *identity.Holder, c identity.Credentials) kubecontrol.Entry {
	client := c.Tokens[identity.Client]
	if _, isNode := h.Node(); !isNode {
		return kubecontrol.Entry{Scope: h.Name, Client: client, Kubelet: client, Proxy: client}
	}
	return kubecontrol.Entry{Scope: h.Name, Client: client, Kubelet: c.Tokens[identity.Kubelet], Proxy: c.Tokens[identity.Proxy]}
}

func metricsTokensFor(ledger *identity.Ledger, relation int) map[string]token.Value {
	byUser := map[string]token.Value{}
	for _, h := range ledger.Holders {
		if h.Kind != identity.Scraper || h.Relation != relation {
			continue
		}
		credentials, ready := h.Credentials()
		if !ready {
			continue
		}
		byUser[h.Granted] = credentials.Tokens[identity.Metrics]
		for _, alias := range h.Request.Aliases {
			if _, held := byUser[alias]; !held {
				byUser[alias] = credentials.Tokens[identity.Metrics]
			}
		}
	}
	return byUser
}
