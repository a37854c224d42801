package delivery

import (
	"fmt"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/state"
)

// removedRevision names the revision of a secret that a hook last tried to remove.
var removedRevision = state.Named[string]("removed-revision")

// removeOldRevision answers Juju's word that nobody reads a revision any more.
func removeOldRevision(u *reactive.Unit) error {
	if u.Env.Hook != "secret-remove" || u.Env.SecretLabel == "" {
		return nil
	}
	// Removing a revision of a secret that is gone would fail the commit.
	newest, err := u.Juju.SecretInfo(u.Env.SecretLabel)
	if errors.Is(err, errors.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	// Before 3.6.11, Juju also removes each revision whose number starts with
	// this one's: 1 takes 10 to 19 with it.
	if newest.Revision >= 10*u.Env.SecretRevision {
		return nil
	}
	// Juju can send the hook twice, and before 3.6.11 a second removal fails the
	// commit. No tool shows that it will, so a retry has to do without it.
	revision := fmt.Sprintf("%s/%d", hooktool.SecretID(u.Env.SecretID), u.Env.SecretRevision)
	if removedRevision.Get(u.Host) == revision {
		return nil
	}
	if err := removedRevision.Save(u.Host, revision); err != nil {
		return err
	}
	return u.Juju.RemoveSecretRevision(u.Env.SecretID, u.Env.SecretRevision)
}
