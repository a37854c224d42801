// Package integrator asks a cloud's integrator charm for this machine's tags and
// rights. The cloud's controller and storage drivers need them; no service here does.
package integrator

import (
	"cmp"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/cloud"
	"github.com/muster-charm/muster/lib/sets"
)

// Feature is a handler for each cloud.
type Feature struct{}

// Handlers implements reactive.Feature.
func (Feature) Handlers() reactive.Schedule {
	var handlers []reactive.Handler
	for _, c := range cloud.All() {
		handlers = append(handlers, reactive.Handler{
			Name: "ask-" + c.Endpoint, When: reactive.All(model.Staying, model.HasRelation(c.Endpoint)),
			Run: reactive.With(ledger.Current, func(u *reactive.Unit, l *identity.Ledger) error {
				cluster := cloud.Cluster{Name: l.ClusterName, Application: u.Env.Application(), ModelUUID: u.Env.ModelUUID}
				return model.EachRelation(u, c.Endpoint, func(id hooktool.RelationID) error {
					if err := ask(u, c, id, cluster); err != nil {
						return err
					}
					return awaitAnswer(u, c, id)
				})
			}),
		})
	}
	return reactive.Schedule{phase.Ask: handlers}
}

// Actions implements reactive.Feature.
func (Feature) Actions() []reactive.Action { return nil }

func ask(u *reactive.Unit, c cloud.Cloud, id hooktool.RelationID, cluster cloud.Cluster) error {
	own, err := u.Juju.UnitBag(id, u.Env.Unit)
	if err != nil {
		return err
	}
	request, err := c.Request(u.Context(), cloud.Metadata(u.Host.Metadata), cluster, own)
	if err != nil {
		// Blocked, so that the hooks of a join do not each wait for the timeout.
		return reactive.Blocked("%v: if the machine is not on that cloud, remove the %s relation", err, c.Endpoint)
	}
	_, err = u.Juju.UpdateUnitBag(id, request)
	return err
}

func awaitAnswer(u *reactive.Unit, c cloud.Cloud, id hooktool.RelationID) error {
	units, err := u.Juju.Members(id)
	if err != nil {
		return err
	}
	bags, err := model.BagsOf(u, id, append(units, u.Env.Unit))
	if err != nil {
		return err
	}
	var fault error
	for _, unit := range sets.Sorted(bags) {
		if served, err := c.Served(bags[u.Env.Unit], bags[unit]); served {
			return nil
		} else if err != nil {
			fault = cmp.Or(fault, reactive.Blocked("bad data from %s on %s: %v", unit, c.Endpoint, err))
		}
	}
	return cmp.Or(fault, reactive.Waiting("waiting for the %s integrator to tag this machine and grant its rights", c.Endpoint))
}
