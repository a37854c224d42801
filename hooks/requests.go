package hooks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/relation/tokens"
)

// relatedKinds are the holders that ask over a relation, each named for its endpoint.
var relatedKinds = []identity.Kind{identity.Requirer, identity.Scraper}

// readRequests reads as few databags as it can, since each read is a process:
// the one that changed, and those that the ledger does not know. Only a leader
// that is catching up reads them all.
func readRequests(u *reactive.Unit, l *leading) error {
	for _, kind := range relatedKinds {
		ids, err := relationsOf(u, kind)
		if err != nil {
			return err
		}
		for _, id := range ids {
			if err := (requestReader{u, l, kind, id}).read(); err != nil && !vanished(err) {
				return err
			}
		}
	}
	return nil
}

func relationsOf(u *reactive.Unit, kind identity.Kind) ([]hooktool.RelationID, error) {
	return liveRelations(u, string(kind))
}

func inRelationHook(u *reactive.Unit, event string) bool {
	return strings.HasSuffix(u.Env.Hook, "-relation-"+event)
}

// requestReader brings one relation's requests into the draft.
type requestReader struct {
	u    *reactive.Unit
	l    *leading
	kind identity.Kind
	id   hooktool.RelationID
}

func (r requestReader) read() error {
	env := r.u.Env
	if r.l.catchingUp || env.Hook == "update-status" {
		members, err := r.u.Juju.Members(r.id)
		if err != nil {
			return err
		}
		if err := r.hearAll(members); err != nil || !r.l.catchingUp {
			return err
		}
		return r.hearUnjoined()
	}
	if env.Relation != r.id || env.RemoteUnit == "" || inRelationHook(r.u, "departed") {
		return nil
	}
	if news, err := r.hear(env.RemoteUnit); err != nil || !news {
		return err
	}
	r.l.askedGoal = true
	return r.hearUnjoined()
}

// hearUnjoined finds the units whose joined hook is still to come. Serving
// them now spares the pool's kubelets a restart for each.
func (r requestReader) hearUnjoined() error {
	application, err := r.u.Juju.RemoteApplication(r.id)
	if err != nil || identity.IsRemote(application) {
		return err
	}
	return r.hearAll(goalOf(r.u).unitsOf(r.kind, application))
}

func (r requestReader) hearAll(units []string) error {
	for _, unit := range units {
		h := r.l.Holder(identity.Key{Kind: r.kind, Name: unit})
		known := h != nil && h.Relation == r.id.N
		again := known && r.u.Env.Hook == "update-status" && (h.AwaitsRoom() || h.Doubted)
		if known && !again && !r.l.catchingUp {
			continue
		}
		if _, err := r.hear(unit); err != nil {
			return err
		}
	}
	return nil
}

// hear records one unit's request, and reports whether it is news.
func (r requestReader) hear(unit string) (bool, error) {
	bag, err := unitBagIfAny(r.u, r.id, unit)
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
	ask := r.l.AskWarily
	if env := r.u.Env; isIdle(r.u) || env.Relation == r.id && env.RemoteUnit == unit {
		ask = r.l.Ask
	}
	return asked && ask(identity.Key{Kind: r.kind, Name: unit}, r.id.N, request), nil
}

// isIdle reports whether this unit has handled every event. Juju runs
// update-status only then, but juju exec jumps the queue.
func isIdle(u *reactive.Unit) bool { return u.Env.Queued && u.Env.Hook == "update-status" }

func requirerRequest(bag hooktool.Bag) (request identity.Request, asked bool) {
	wire, asked, err := kubecontrol.ParseRequest(bag)
	if err != nil {
		return garbled(err), true
	}
	request = identity.Request{User: wire.User, Group: wire.Group, Address: bag["ingress-address"]}
	switch {
	case slices.Contains(wire.Schemas, 1):
		request.Schema = identity.SchemaSecrets
	case wire.Schemas != nil:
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
	for i, user := range sortedKeys(groups) {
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

// rolledBackKey is in the application databag, where no stock charm reads it.
const rolledBackKey = "muster-rolled-back"

// wakeDoubtedUnits gives a hook to the units whose requests a restore may have
// put back, in which they write them again. The restore itself may give them none.
var wakeDoubtedUnits = reactive.Handler{
	Name: "wake-doubted-units",
	When: []reactive.Condition{nextLedger.Known},
	Run: func(u *reactive.Unit) error {
		l, _ := nextLedger.Of(u)
		if !l.JustRolledBack() {
			return nil
		}
		call := hooktool.Bag{rolledBackKey: l.RolledBack.Format(time.RFC3339)}
		for _, kind := range relatedKinds {
			ids, err := relationsOf(u, kind)
			if err != nil {
				return err
			}
			for _, id := range ids {
				if !slices.ContainsFunc(l.Holders, func(h *identity.Holder) bool { return h.Doubted && h.Relation == id.N }) {
					continue
				}
				if _, err := u.Juju.UpdateAppBag(id, call); err != nil && !vanished(err) {
					return err
				}
			}
		}
		return nil
	},
}
