package ledger

import (
	"fmt"
	"slices"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/relation/tokens"
	"github.com/muster-charm/muster/lib/sets"
)

// takeRequests reads as few databags as it can, since each read is a process:
// the one that changed, and those that the ledger does not know. Only a leader
// that is catching up reads them all.
func takeRequests(u *reactive.Unit, d *Draft) error {
	return eachWorkerRelation(u, func(kind identity.Kind, id hooktool.RelationID) error { return requestReader{u, d, kind, id}.read() })
}

func eachWorkerRelation(u *reactive.Unit, visit func(identity.Kind, hooktool.RelationID) error) error {
	for _, kind := range identity.PublishedKinds() {
		if err := model.EachRelation(u, string(kind), func(id hooktool.RelationID) error { return visit(kind, id) }); err != nil {
			return err
		}
	}
	return nil
}

// requestReader brings one relation's requests into the draft.
type requestReader struct {
	u    *reactive.Unit
	d    *Draft
	kind identity.Kind
	id   hooktool.RelationID
}

func (r requestReader) read() error {
	env := r.u.Env
	if r.d.CatchingUp || env.Hook == "update-status" {
		members, err := r.u.Juju.Members(r.id)
		if err != nil {
			return err
		}
		if err := r.takeAll(members); err != nil || !r.d.CatchingUp {
			return err
		}
		return r.takeUnjoined()
	}
	if env.Relation != r.id || env.RemoteUnit == "" || model.InRelationHook(r.u, "departed") {
		return nil
	}
	if news, err := r.take(env.RemoteUnit); err != nil || !news {
		return err
	}
	r.d.askedGoal = true
	return r.takeUnjoined()
}

// takeUnjoined finds the units whose joined hook is still to come. Serving
// them now spares the pool's kubelets a restart for each.
func (r requestReader) takeUnjoined() error {
	application, err := r.u.Juju.RemoteApplication(r.id)
	if err != nil || identity.IsRemote(application) {
		return err
	}
	return r.takeAll(model.GoalOf(r.u).UnitsOf(r.kind, application))
}

func (r requestReader) takeAll(units []string) error {
	for _, unit := range units {
		h := r.d.Holder(identity.Key{Kind: r.kind, Name: unit})
		known := h != nil && h.Relation == r.id.N
		again := known && r.u.Env.Hook == "update-status" && (h.AwaitsRoom() || h.Unconfirmed || h.Restored)
		if known && !again && !r.d.CatchingUp {
			continue
		}
		if _, err := r.take(unit); err != nil {
			return err
		}
	}
	return nil
}

// take records one unit's request, and reports whether it is news.
func (r requestReader) take(unit string) (bool, error) {
	bag, err := model.BagOf(r.u, r.id, unit)
	if err != nil {
		return false, err
	}
	parse := requirerRequest
	if r.kind == identity.Scraper {
		parse = scraperRequest
	}
	request, asked := parse(bag)
	// The agent keeps a databag that it has read until that unit's next changed
	// hook, so a unit that leads again can read an older request than the ledger's.
	ask := r.d.AskUnconfirmed
	if env := r.u.Env; model.IsIdle(r.u) || env.Relation == r.id && env.RemoteUnit == unit {
		ask = r.d.Ask
	}
	return asked && ask(identity.Key{Kind: r.kind, Name: unit}, r.id.N, request), nil
}

func requirerRequest(bag hooktool.Bag) (request identity.Request, asked bool) {
	sent, asked, err := kubecontrol.ParseRequest(bag)
	if err != nil {
		return garbled(err), true
	}
	request = identity.Request{User: sent.User, Group: sent.Group, Address: bag["ingress-address"]}
	switch {
	case slices.Contains(sent.Schemas, 1):
		request.Schema = identity.SchemaSecrets
	case sent.Schemas != nil:
		request.Schema = identity.SchemaStated
	}
	return request, asked
}

// scraperRequest makes one request of all that a unit has asked. A worker that
// changes its name adds the new one, and waits for an answer to both.
func scraperRequest(bag hooktool.Bag) (request identity.Request, asked bool) {
	groups, err := tokens.ParseRequests(bag)
	if err != nil {
		return garbled(err), true
	}
	request.Group = identity.MetricsGroup
	for i, user := range sets.Sorted(groups) {
		if i == 0 {
			request.User = user
		} else {
			request.Aliases = append(request.Aliases, user)
		}
		if groups[user] != identity.MetricsGroup {
			request.Group = groups[user]
		}
	}
	return request, len(groups) > 0
}

func garbled(err error) identity.Request {
	return identity.Request{Fault: fmt.Sprintf("%.200s", err.Error())}
}
