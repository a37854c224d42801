package hooks

import (
	"encoding/json"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
)

// reportKey is where a unit's peer databag holds its peerReport.
const reportKey = "muster-report"

// peerReport is what a unit tells the other control-plane units. Each change
// wakes them all, so it holds nothing that changes by itself.
type peerReport struct {
	identity.Report
	Node    string `json:"node,omitempty"`
	Address string `json:"address,omitempty"`
	// Term is set by a leader that has caught up with every worker's request,
	// and is higher than any other unit's. Writing it also wakes the last
	// leader, which then withdraws its copy of the credentials.
	Term int `json:"term,omitempty"`
}

// parseReport gives the zero report for a unit that has made none.
func parseReport(bag hooktool.Bag) peerReport {
	var r peerReport
	if json.Unmarshal([]byte(bag[reportKey]), &r) != nil {
		return peerReport{}
	}
	return r
}

func (r peerReport) request() identity.Request {
	if r.Node == "" {
		return identity.Request{}
	}
	return identity.Request{User: identity.NodeUserPrefix + r.Node, Group: identity.NodesGroup, Address: r.Address}
}

// controlPlaneBags are the databags of all other control-plane units: those
// that have joined, and those that only the ledger knows of yet.
var controlPlaneBags = reactive.NewFact(func(u *reactive.Unit) (map[string]hooktool.Bag, error) {
	joined, err := peerBags.Of(u)
	if err != nil {
		return nil, err
	}
	id, _ := peerRelation.Of(u) // Known, or there were no bags.
	bags := map[string]hooktool.Bag{}
	if o, err := openedLedger.Of(u); err == nil {
		for _, unit := range o.ledger.ControlPlane() {
			if bags[unit], err = unitBagIfAny(u, id, unit); err != nil {
				return nil, err
			}
		}
	}
	for unit, bag := range joined {
		bags[unit] = bag
	}
	delete(bags, u.Env.Unit)
	return bags, nil
})

var peerReports = reactive.NewFact(func(u *reactive.Unit) (map[string]peerReport, error) {
	bags, err := controlPlaneBags.Of(u)
	reports := make(map[string]peerReport, len(bags))
	for unit, bag := range bags {
		reports[unit] = parseReport(bag)
	}
	return reports, err
})

// lastReport is what this unit had reported when the hook began.
var lastReport = reactive.NewFact(func(u *reactive.Unit) (peerReport, error) {
	id, err := peerRelation.Of(u)
	if err != nil {
		return peerReport{}, err
	}
	bag, err := u.Juju.UnitBag(id, u.Env.Unit)
	return parseReport(bag), err
})

// ownReport is what this unit has to report now, but for the term.
var ownReport = reactive.NewFact(func(u *reactive.Unit) (peerReport, error) {
	r, err := lastReport.Of(u)
	if err != nil {
		return peerReport{}, err
	}
	r.Term = 0
	// Tokens do not wait for these: the last known values will do.
	if name, err := nodeName.Of(u); err == nil {
		r.Node = name
	}
	if addresses, err := unitAddresses.Of(u); err == nil {
		r.Address = addresses.Ingress
	}
	o, err := openedLedger.Of(u)
	if err != nil {
		return r, fatalOnly(err)
	}
	r.Dead, r.Seen = o.dead, sightings(u, o.ledger)
	if o.rolledBack {
		r.Served, r.Ahead = 0, o.ledger.Generation
	} else if err = serving.Known(u); err == nil {
		r.Served, r.Ahead = o.ledger.Generation, 0
	}
	return r, fatalOnly(err)
})

// fatalOnly drops an error that another handler reports.
func fatalOnly(err error) error {
	if reactive.Fatal(err) {
		return err
	}
	return nil
}

func plainReports(peers map[string]peerReport) identity.Reports {
	reports := make(identity.Reports, len(peers)+1)
	for unit, r := range peers {
		reports[unit] = r.Report
	}
	return reports
}

// laggingPeers are the other units that have been behind for too long.
var laggingPeers = reactive.NewFact(func(u *reactive.Unit) ([]string, error) {
	o, err := openedLedger.Of(u)
	if err != nil {
		return nil, err
	}
	peers, err := peerReports.Of(u)
	if err != nil {
		return nil, err
	}
	lagging := o.ledger.Lagging(plainReports(peers), u.Now())
	return slices.DeleteFunc(lagging, func(unit string) bool { return unit == u.Env.Unit }), nil
})

var reportToPeers = reactive.Handler{
	Name: "report-to-peers",
	When: []reactive.Condition{ownReport.Known},
	Run: func(u *reactive.Unit) error {
		id, _ := peerRelation.Of(u)
		r, _ := ownReport.Of(u)
		if next, err := nextLedger.Of(u); err == nil {
			r.Term = next.term
		}
		text, err := json.Marshal(r)
		if err != nil {
			return errors.Annotate(err, "cannot encode the report to the peers")
		}
		update := hooktool.Bag{reportKey: string(text)}
		if days, due := lastUseToShare(u); due {
			update[lastUseKey] = days
		}
		_, err = u.Juju.UpdateUnitBag(id, update)
		return err
	},
}
