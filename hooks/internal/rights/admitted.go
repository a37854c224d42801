package rights

import (
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
)

// admittedKey, in the peers' application databag, outlasts an API server that is down.
const admittedKey = "muster-admitted"

// Admitted reports whether admission and the bindings have ever been in place.
func Admitted(u *reactive.Unit) (bool, error) {
	bag, err := model.SharedBag(u)
	return bag[admittedKey] != "", err
}

func noteAdmitted(u *reactive.Unit, peers hooktool.RelationID, noDaemon bool) error {
	if noDaemon {
		return nil
	}
	_, err := u.Juju.UpdateAppBag(peers, hooktool.Bag{admittedKey: "true"})
	return err
}
