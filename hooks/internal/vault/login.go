package vault

import (
	"cmp"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/vaultkv"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/vault"
)

// maxAnswers bounds the servers and the tokens that a hook tries.
const maxAnswers = 8

var savedAccess = state.Record[vault.Access]{Path: host.VaultAccess}

var errUnanswered = reactive.Waiting("waiting for vault to give this unit a login: it must be unsealed, authorised, and bound to this unit's subnet")

func ask(u *reactive.Unit, id hooktool.RelationID) (vaultkv.Request, error) {
	own, err := u.Juju.UnitBag(id, u.Env.Unit)
	if err != nil {
		return vaultkv.Request{}, err
	}
	address, err := model.BindAddress(u, vaultkv.Endpoint)
	if err != nil {
		return vaultkv.Request{}, err
	}
	request := vaultkv.NewRequest(u.Env, own, address, u.Host.Hostname)
	_, err = u.Juju.UpdateUnitBag(id, request.Bag())
	return request, model.UnlessGone(err)
}

// offer is what the vault units say. A former leader's grant may be spent, so each is tried.
type offer struct {
	servers []vault.Server
	grants  []vault.Grant
	// flaw names the first unit whose data is bad.
	flaw error
}

func readOffer(u *reactive.Unit, id hooktool.RelationID, request vaultkv.Request) (o offer, err error) {
	units, err := u.Juju.Members(id)
	if err != nil {
		return o, model.UnlessGone(err)
	}
	for _, unit := range units {
		bag, err := model.BagOf(u, id, unit)
		if err != nil {
			return o, err
		}
		a, err := request.Parse(bag)
		if err != nil {
			o.flaw = cmp.Or(o.flaw, reactive.Blocked("bad data from %s on %s: %v", unit, vaultkv.Endpoint, err))
		}
		if a.Server.CA == nil {
			// The vault charm names no authority when the cluster's own has signed its certificate.
			a.Server.CA, _ = u.Host.ReadFile(host.CACert)
		}
		if a.Server.URL != "" && len(o.servers) < maxAnswers && !slices.ContainsFunc(o.servers, func(s vault.Server) bool { return s.URL == a.Server.URL }) {
			o.servers = append(o.servers, a.Server)
		}
		if a.Grant != (vault.Grant{}) && len(o.grants) < maxAnswers {
			o.grants = append(o.grants, a.Grant)
		}
	}
	return o, nil
}

func (f Feature) logIn(u *reactive.Unit, id hooktool.RelationID) (*vault.Session, error) {
	request, err := ask(u, id)
	if err != nil {
		return nil, err
	}
	o, err := readOffer(u, id, request)
	if err != nil {
		return nil, err
	}
	access := savedAccess.Get(u.Host)
	if access.Mount = request.Mount; len(o.servers) > 0 {
		access.Servers = o.servers
	}
	if inherited := f.Inherited(u); inherited != (vault.Login{}) {
		access.Add(inherited)
	}
	if len(access.Servers) == 0 || len(access.Logins)+len(o.grants) == 0 {
		return nil, cmp.Or(o.flaw, errUnanswered)
	}
	if err := redeem(u, &access, o.grants); err != nil {
		return nil, err
	}
	session, err := access.LogIn(u.Context())
	if errors.Is(err, vault.ErrNoLogin) {
		err = cmp.Or(o.flaw, err)
	} else if o.flaw != nil {
		u.Warn("%v", o.flaw)
	}
	if err := cmp.Or(savedAccess.Save(u.Host, access), err); err != nil {
		return nil, err
	}
	u.Report(f.LoggedIn(u, session.URL(), access.Logins[0]))
	return session, nil
}

// redeem saves each login at once, since a token gives it only once. It also
// saves before, so that a disk which cannot be written costs no token.
func redeem(u *reactive.Unit, access *vault.Access, grants []vault.Grant) error {
	for _, grant := range grants {
		if !access.IsNew(grant) {
			continue
		}
		if err := savedAccess.Save(u.Host, *access); err != nil {
			return err
		}
		if err := access.Redeem(u.Context(), grant); err != nil {
			return err
		}
	}
	return savedAccess.Save(u.Host, *access)
}
