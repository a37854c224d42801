package relations

import (
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/tlscerts"
)

// authority is the relation to the CA.
func authority(u *reactive.Unit) (hooktool.RelationID, error) {
	return oldestRelation(u, tlscerts.Endpoint, "easyrsa:client")
}

// lastRequest is this unit's databag there.
func lastRequest(u *reactive.Unit) (hooktool.Bag, error) {
	id, err := authority(u)
	if err != nil {
		return nil, err
	}
	return u.Juju.UnitBag(id, u.Env.Unit)
}

// Certificates is what the CA has issued to this unit, held against the request
// as it now stands. A server certificate that lacks a newly requested name is
// still given, so that the unit serves on.
func Certificates(u *reactive.Unit) (tlscerts.Set, error) {
	id, err := authority(u)
	if err != nil {
		return tlscerts.Set{}, err
	}
	own, err := lastRequest(u)
	if err != nil {
		return tlscerts.Set{}, err
	}
	units, err := u.Juju.Members(id)
	if model.UnlessGone(err) != nil {
		return tlscerts.Set{}, err
	}
	bags := make([]hooktool.Bag, len(units))
	for i, unit := range units {
		if bags[i], err = model.BagOf(u, id, unit); err != nil {
			return tlscerts.Set{}, err
		}
	}
	set, err := tlscerts.Parse(bags, u.Env.Unit, tlscerts.RequestedNames(own))
	if err != nil && !errors.Is(err, errors.NotYetAvailable) {
		return tlscerts.Set{}, reactive.Blocked("bad data on %s: %v", tlscerts.Endpoint, err)
	}
	return set, waitingFor(err, "certificates")
}

func requestCertificates(u *reactive.Unit, id hooktool.RelationID, request hooktool.Bag) error {
	_, err := u.Juju.UpdateUnitBag(id, request)
	return err
}

func checkCertificates(_ *reactive.Unit, set tlscerts.Set) error {
	if len(set.Missing) > 0 {
		return reactive.Waiting("waiting for a server certificate that covers %s", strings.Join(set.Missing, ", "))
	}
	return nil
}
