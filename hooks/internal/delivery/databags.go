package delivery

import (
	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/relation/tokens"
	"github.com/muster-charm/muster/lib/token"
)

// publishCredentials hands each relation the active tokens of its own units. A
// token is made active only after every control-plane unit has served it.
func publishCredentials(u *reactive.Unit, d *ledger.Draft, secretsLeft bool) error {
	if secretsLeft {
		return nil // Each change restarts a pool's kubelets, so the last batch makes the only one.
	}
	return setCredentials(u,
		func(relation int) string { return credsFor(d.Ledger, relation).Encode() },
		func(relation int) string { return tokens.Encode(metricsTokensFor(d.Ledger, relation)) })
}

// withdrawCredentials deletes a former leader's copy. A worker merges all
// units' databags key by key, so that copy could hide the leader's.
func withdrawCredentials(u *reactive.Unit) error {
	nothing := func(int) string { return "" }
	return setCredentials(u, nothing, nothing)
}

func setCredentials(u *reactive.Unit, creds, metrics func(relation int) string) error {
	set := func(kind identity.Kind, key string, value func(relation int) string) error {
		return model.EachRelation(u, string(kind), func(id hooktool.RelationID) error {
			_, err := u.Juju.UpdateUnitBag(id, hooktool.Bag{key: value(id.N)})
			return err
		})
	}
	if err := set(identity.Requirer, kubecontrol.CredsKey, creds); err != nil {
		return err
	}
	return set(identity.Scraper, tokens.Key, metrics)
}

func credsFor(l *identity.Ledger, relation int) kubecontrol.Creds {
	creds := kubecontrol.Creds{}
	for _, h := range l.Holders {
		if h.Kind != identity.Requirer || h.Relation != relation {
			continue
		}
		switch credentials, ready := h.Credentials(); {
		case !ready:
		case l.InDatabag(h):
			creds[h.Assigned] = credsEntry(h, credentials)
		case h.Secret.Content != "":
			creds[h.Assigned] = secretEntry(h)
		}
	}
	return creds
}

// secretEntry points a unit to its secret. A worker watches that, so its entry
// stays the same and its siblings are left in peace. Other charms have to be woken.
func secretEntry(h *identity.Holder) kubecontrol.Entry {
	entry := kubecontrol.Entry{Scope: h.Name, SecretID: h.Secret.URI}
	if _, isNode := h.Node(); !isNode {
		entry.Revision = h.Secret.Content
	}
	return entry
}

// warnOfFormerLeaders speaks for a unit that cannot withdraw its own copy.
func warnOfFormerLeaders(u *reactive.Unit, warning string) error {
	u.Warn("%s", warning)
	return nil
}

// credsEntry gives a requirer that is not a node its client token in every field.
func credsEntry(h *identity.Holder, c identity.Credentials) kubecontrol.Entry {
	client := c.Tokens[identity.Client]
	if _, isNode := h.Node(); !isNode {
		return kubecontrol.Entry{Scope: h.Name, Client: client, Kubelet: client, Proxy: client}
	}
	return kubecontrol.Entry{Scope: h.Name, Client: client, Kubelet: c.Tokens[identity.Kubelet], Proxy: c.Tokens[identity.Proxy]}
}

func metricsTokensFor(l *identity.Ledger, relation int) map[string]token.Value {
	byUser := map[string]token.Value{}
	for _, h := range l.Holders {
		if h.Kind != identity.Scraper || h.Relation != relation {
			continue
		}
		credentials, ready := h.Credentials()
		if !ready {
			continue
		}
		byUser[h.Assigned] = credentials.Tokens[identity.Metrics]
		for _, alias := range h.Request.Aliases {
			if _, held := byUser[alias]; !held {
				byUser[alias] = credentials.Tokens[identity.Metrics]
			}
		}
	}
	return byUser
}
