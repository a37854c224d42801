package keys

import (
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/reactive"
)

// advance takes each rotation's next step, if an earlier hook found the last one done.
func advance(u *reactive.Unit, d *ledger.Draft) error {
	if len(d.Keys.Rotating()) == 0 || d.Restored {
		return nil
	}
	p, err := progressOf(u)
	if err != nil {
		return err
	}
	p.reports = only(p.reports, d.ControlPlane())
	for _, purpose := range d.Keys.Rotating() {
		switch s := d.Keys[purpose]; {
		case s.Rotation.Step != keyring.Queue && p.hindrance(purpose, s) == "":
			err = d.AdvanceKeys(u, purpose)
		// Whoever has the ledger's old key must not find a new key under it.
		case s.Rotation.Step == keyring.Queue && !d.Keys[keyring.Ledger].Rotating():
			err = stage(u, d, purpose)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func stage(u *reactive.Unit, d *ledger.Draft, purpose keyring.Name) (err error) {
	secret := d.DrawSecret()
	if purpose == keyring.ServiceAccount {
		if secret, err = ledger.NewSigningKey(u); err != nil {
			return err
		}
	}
	d.SetKeys(purpose, d.Keys[purpose].Stage(purpose.NewKey(secret, d.Now())))
	return nil
}

// reportKeys tells the leader which of the rotating keys this unit runs with.
func (f Feature) reportKeys(u *reactive.Unit, peers hooktool.RelationID, ring keyring.Ring) error {
	bag, err := model.OwnPeerBag(u)
	if err != nil {
		return err
	}
	last, next := decode[report](bag[progressKey]), report{Applied: map[keyring.Name]string{}}
	for _, purpose := range ring.Rotating() {
		next.Applied[purpose] = ring[purpose].Revision()
		if err := f.applied(u, purpose); reactive.Fatal(err) {
			return err
		} else if err != nil {
			// What keeps a service from its keys is in the status already.
			next.Applied[purpose] = last.Applied[purpose]
			u.RunAgain()
		}
	}
	text := ""
	if len(next.Applied) > 0 {
		if next.Server, err = f.HasServer(u); err != nil {
			return err
		}
		text = encode(next)
	}
	_, err = u.Juju.UpdateUnitBag(peers, hooktool.Bag{progressKey: text})
	return err
}

func (f Feature) applied(u *reactive.Unit, purpose keyring.Name) error {
	for _, user := range f.usersOf(purpose) {
		if user.Applied == nil {
			continue
		}
		if err := user.Applied(u); err != nil {
			return err
		}
	}
	return nil
}

// finishSteps does the leader's work for each step that every unit has applied.
func (f Feature) finishSteps(u *reactive.Unit, peers hooktool.RelationID, ring keyring.Ring) error {
	text := ""
	if rotating := ring.Rotating(); len(rotating) > 0 {
		p, err := progressOf(u)
		if err != nil {
			return err
		}
		outcomes := map[keyring.Name]outcome{}
		for _, purpose := range rotating {
			s := ring[purpose]
			if s.Rotation.Step == keyring.Queue || len(p.behind(purpose, s)) > 0 {
				u.RunAgain()
				continue
			}
			done := outcome{Step: s.Rotation.Step, Revision: s.Revision()}
			if err := f.finish(u, purpose, s); reactive.Fatal(err) {
				return err
			} else if err != nil {
				done.WaitingFor = asWaitingFor(ledger.HideTokens(u, err.Error()))
				u.RunAgain()
			}
			outcomes[purpose] = done
		}
		text = encode(outcomes)
	}
	_, err := u.Juju.UpdateAppBag(peers, hooktool.Bag{progressKey: text})
	return err
}

func (f Feature) finish(u *reactive.Unit, purpose keyring.Name, s keyring.Set) error {
	for _, user := range f.usersOf(purpose) {
		if user.Finish == nil {
			continue
		}
		err := model.UsingAPI(func(u *reactive.Unit) error { return user.Finish(u, s) })(u)
		if errors.Is(err, reactive.Skip) {
			return errors.New(leadersNextHook)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// asWaitingFor makes an error fit after the words "waits for".
func asWaitingFor(text string) string {
	if strings.HasPrefix(text, "cannot ") {
		return "a fault to be mended: " + text
	}
	return strings.TrimPrefix(text, "waiting for ")
}
