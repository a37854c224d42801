package ledger

import (
	"encoding/json"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
)

// ReportKey is where a unit's peer databag holds its Report.
const ReportKey = "muster-report"

// Report is what a unit tells the other control-plane units. Each change wakes
// them all, so it holds nothing that changes by itself.
type Report struct {
	identity.Report
	Node    string `json:"node,omitempty"`
	Address string `json:"address,omitempty"`
	// Term is set by a leader that has caught up with every worker's request,
	// and is higher than any other unit's. Writing it also wakes the last
	// leader, which then withdraws its copy of the credentials.
	Term int `json:"term,omitempty"`
	laterKeys
}

// ParseReport gives the zero report for a unit that has made none.
func ParseReport(bag hooktool.Bag) Report {
	var r Report
	if json.Unmarshal([]byte(bag[ReportKey]), &r) != nil {
		return Report{}
	}
	return r
}

func (r Report) request() identity.Request {
	if r.Node == "" {
		return identity.Request{}
	}
	return identity.Request{User: identity.NodeUserPrefix + r.Node, Group: identity.NodesGroup, Address: r.Address}
}

// Peers are the databags of all other control-plane units: those that have
// joined, and those that only the ledger knows of yet.
var Peers = reactive.Fact(func(u *reactive.Unit) (model.Bags, error) {
	id, err := model.PeerRelation(u)
	if err != nil {
		return nil, err
	}
	joined, err := model.JoinedPeers(u)
	if err != nil {
		return nil, err
	}
	units := sets.Sorted(joined)
	o, err := Open(u)
	if reactive.Fatal(err) {
		return nil, err
	} else if err == nil {
		units = append(units, o.Ledger.ControlPlane()...)
	}
	return model.BagsOf(u, id, slices.DeleteFunc(units, func(unit string) bool { return unit == u.Env.Unit }))
})

// Reports are the reports in Peers.
var Reports = reactive.Fact(func(u *reactive.Unit) (map[string]Report, error) {
	bags, err := Peers(u)
	reports := make(map[string]Report, len(bags))
	for unit, bag := range bags {
		reports[unit] = ParseReport(bag)
	}
	return reports, err
})

// Lagging are the other units that have been behind for too long.
var Lagging = reactive.Fact(func(u *reactive.Unit) ([]string, error) {
	o, err := Open(u)
	if err != nil {
		return nil, err
	}
	peers, err := Reports(u)
	if err != nil {
		return nil, err
	}
	lagging := o.Ledger.Lagging(tokenReports(peers), u.Now())
	return slices.DeleteFunc(lagging, func(unit string) bool { return unit == u.Env.Unit }), nil
})

func tokenReports(peers map[string]Report) identity.Reports {
	reports := make(identity.Reports, len(peers)+1)
	for unit, r := range peers {
		reports[unit] = r.Report
	}
	return reports
}

// ownReport is this unit's last report, brought up to date but for the term.
func ownReport(u *reactive.Unit) (Report, error) {
	bag, err := model.OwnPeerBag(u)
	if err != nil {
		return Report{}, err
	}
	r := ParseReport(bag)
	r.Reads = identity.Format
	r.Neighbours = slices.DeleteFunc(u.Host.Units(), func(unit string) bool { return unit == u.Env.Unit })
	// Tokens do not wait for these: the last known values will do.
	if r.Node == "" || r.Address == "" || !model.AboutTokens(u.Env) {
		if name, err := model.NodeName(u); err == nil {
			r.Node = name
		}
		if addresses, err := model.OwnAddresses(u); err == nil {
			r.Address = addresses.Ingress
		}
	}
	o, err := Open(u)
	if err != nil {
		return r, reactive.FatalOnly(err)
	}
	r.Dead, r.Quarantined, r.Seen = o.dead, o.quarantined, awaitedUses(u, o.Ledger)
	r.Joining = o.joining()
	r.Unused, r.Idle = disusedTokens(u, o.Ledger)
	if r.laterKeys, err = o.laterKeys(); err != nil {
		return r, err
	}
	if o.rolledBack {
		r.Served, r.Ahead = 0, o.Ledger.Generation
	} else if _, err = Served(u); err == nil {
		r.Served, r.Ahead = o.Ledger.Generation, 0
	}
	return r, reactive.FatalOnly(err)
}

func reportToPeers(u *reactive.Unit, peers hooktool.RelationID, r Report) error {
	r.Term = 0
	if next, err := Next(u); err == nil {
		r.Term = next.term
	}
	text, err := json.Marshal(r)
	if err != nil {
		return errors.Annotate(err, "cannot encode the report to the peers")
	}
	update := hooktool.Bag{ReportKey: string(text)}
	if days, due := lastUseToShare(u); due {
		update[lastUseKey] = days
	}
	_, err = u.Juju.UpdateUnitBag(peers, update)
	return err
}

// takeReports brings in the reports of the control-plane units, this one's too.
func takeReports(u *reactive.Unit, d *Draft) error {
	return reactive.With3(ownReport, Reports, model.JoinedPeers, func(u *reactive.Unit, own Report, peers map[string]Report, joined model.Bags) error {
		reports := tokenReports(peers)
		reports[u.Env.Unit] = own.Report
		d.Restored = d.TakeReports(reports)
		d.MoveTo(u.Env.ModelUUID)

		d.term = max(own.Term, 1)
		d.takeLaterKeys(own.laterKeys)
		for _, r := range peers {
			d.takeLaterKeys(r.laterKeys)
			d.term = max(d.term, r.Term+1)
		}
		d.CatchingUp = d.term != own.Term || d.Restored || d.Last == nil ||
			u.Env.Hook == "leader-elected" || u.Env.Hook == "upgrade-charm"

		d.Ask(OwnKey(u), d.Peers.N, own.request())
		for _, unit := range sets.Sorted(peers) {
			key := identity.Key{Kind: identity.ControlPlane, Name: unit}
			if _, member := joined[unit]; member || d.Holder(key) != nil && peers[unit].Node != "" {
				d.Ask(key, d.Peers.N, peers[unit].request())
			}
		}
		return nil
	})(u)
}
