package encryption

import (
	"encoding/json"
	"maps"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/encryption"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
)

// bagKey holds a unit's report in its peer databag, and the progress of a rewrite in the application's.
const bagKey = "muster-encryption"

func ownReport(u *reactive.Unit, p encryption.Plan) (*encryption.Report, error) {
	last, err := lastStart(u)
	if err != nil {
		return nil, err
	}
	r := &encryption.Report{Holding: last.Holding}
	runs := last.Digest != "" && service.InEffect(u.Host, service.APIServer)
	if !last.Started() || runs && p.FollowedBy(last.Holding) {
		r.Step = p.Step
	}
	if inherited, _ := readConfig(u.Host.Path(host.EncryptionConfig)); inherited.Holding().Writes != encryption.Clear {
		r.Inherited = inherited.Holding().Writes
	}
	return r, nil
}

func report(u *reactive.Unit, peers hooktool.RelationID, l *identity.Ledger) error {
	r, err := ownReport(u, l.Encryption)
	if err != nil {
		return err
	}
	text, err := json.Marshal(r)
	if err != nil {
		return errors.Annotate(err, "cannot encode the report of encryption")
	}
	_, err = u.Juju.UpdateUnitBag(peers, hooktool.Bag{bagKey: string(text)})
	return err
}

var peerReports = reactive.Fact(func(u *reactive.Unit) (encryption.Reports, error) {
	bags, err := ledger.Peers(u)
	reports := make(encryption.Reports, len(bags))
	for unit, bag := range bags {
		var r *encryption.Report
		if json.Unmarshal([]byte(bag[bagKey]), &r) != nil {
			r = nil
		}
		reports[unit] = r
	}
	return reports, err
})

// allReports has an entry for every unit that may run an API server.
func allReports(u *reactive.Unit, l *identity.Ledger) (encryption.Reports, error) {
	peers, err := peerReports(u)
	if err != nil {
		return nil, err
	}
	reports := encryption.Reports{}
	for _, unit := range l.ControlPlane() {
		reports[unit] = peers[unit]
	}
	if l.Takeover.Open() { // The stock charm serves without being in the ledger.
		for unit := range model.GoalOf(u).Units {
			reports[unit] = peers[unit]
		}
		maps.Copy(reports, peers)
		served, err := ledger.Reports(u)
		if err != nil {
			return nil, err
		}
		for unit := range reports {
			if served[unit].Served < l.Takeover.Since { // Any report is from before it went back to the stock charm.
				reports[unit] = nil
			}
		}
	}
	reports[u.Env.Unit], err = ownReport(u, l.Encryption)
	return reports, reactive.FatalOnly(err)
}
