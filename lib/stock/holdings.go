package stock

import (
	"maps"
	"strings"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/token"
)

// Holdings works out which of the tokens the stock charm gave to each unit.
//
// The stock charm goes by user name, never by uid, and so does this: "kubelet-0"
// was the uid of unit 0 of every application. published is what a stock leader
// last handed out, if that is known, and settles which of two tokens is held.
func (ts *Tokens) Holdings(units []*identity.Holder, published kubecontrol.Creds) []identity.Holding {
	var holdings []identity.Holding
	for _, h := range readers(units, published) {
		var held identity.Holding
		switch h.Kind {
		case identity.ControlPlane:
			held = ts.ofControlPlane(h)
		case identity.Requirer:
			held = ts.ofRequirer(h.Request.User, published)
		case identity.Scraper:
			held = identity.Holding{User: h.Request.User, Tokens: roleTokens{identity.Metrics: ts.current[h.Request.User]}}
		}
		maps.DeleteFunc(held.Tokens, func(_ identity.Role, value token.Value) bool { return value == "" })
		if len(held.Tokens) > 0 {
			held.Key = h.Key
			holdings = append(holdings, held)
		}
	}
	return holdings
}

type roleTokens = map[identity.Role]token.Value

// readers leaves out all but one of the units that ask for the same user on a
// relation. They read one entry there, so the others follow its holder.
func readers(units []*identity.Holder, published kubecontrol.Creds) []*identity.Holder {
	type entry struct {
		relation int
		user     string
	}
	var chosen []*identity.Holder
	place := map[entry]int{}
	for _, h := range units {
		e := entry{h.Relation, h.Request.User}
		switch i, taken := place[e]; {
		case h.Kind == identity.ControlPlane:
			chosen = append(chosen, h)
		case e.user == "":
		case !taken:
			place[e], chosen = len(chosen), append(chosen, h)
		case h.Assigned == e.user || chosen[i].Assigned != e.user && published[e.user].Scope == h.Name:
			chosen[i] = h
		}
	}
	return chosen
}

func (ts *Tokens) ofRequirer(user string, published kubecontrol.Creds) identity.Holding {
	entry, answered := published[user]
	own := ts.given(entry.Kubelet, user)
	if own == "" && !answered {
		return identity.Holding{}
	}
	held := identity.Holding{
		User: user, SecretURI: entry.SecretID,
		Tokens: roleTokens{identity.Kubelet: own, identity.Client: ts.given(entry.Client, adminUser)},
	}
	if strings.HasPrefix(user, identity.NodeUserPrefix) {
		held.Tokens[identity.Proxy] = ts.given(entry.Proxy, proxyUser)
	}
	return held
}

// given returns the token that was published if it works as the user, and
// otherwise the one that the stock charm would publish now.
func (ts *Tokens) given(published token.Value, user string) token.Value {
	if s, works := ts.Subject(published); works && s.User == user {
		return published
	}
	return ts.current[user]
}

func (ts *Tokens) ofControlPlane(h *identity.Holder) identity.Holding {
	held := identity.Holding{Tokens: roleTokens{
		identity.Admin:             ts.current[adminUser],
		identity.ControllerManager: ts.current[controllerManagerUser],
		identity.Scheduler:         ts.current[schedulerUser],
		identity.Proxy:             ts.current[proxyUser],
	}}
	user := h.Request.User
	if user == "" {
		user = ts.nodeOf(h.Name) // A stock unit does not say what it is called.
	}
	if own := ts.current[user]; own != "" {
		held.User, held.Tokens[identity.Kubelet] = user, own
		held.Tokens[identity.Metrics] = ts.current[identity.MetricsUserPrefix+strings.TrimPrefix(user, identity.NodeUserPrefix)]
	}
	return held
}

// nodeOf returns the node user whose token was made for a unit, or "".
func (ts *Tokens) nodeOf(unit string) string {
	for _, t := range ts.All {
		if t.UID == unit && strings.HasPrefix(t.User, identity.NodeUserPrefix) {
			return t.User
		}
	}
	return ""
}
