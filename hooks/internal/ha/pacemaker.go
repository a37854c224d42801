package ha

import (
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/hacluster"
	"github.com/muster-charm/muster/lib/state"
)

// moveTime is for Pacemaker to move the addresses before a server stops.
const moveTime = 3 * time.Second

func (f Feature) steerAddresses(u *reactive.Unit) error {
	_, err := f.API(u)
	if reactive.Fatal(err) {
		return err
	}
	steer(u, err == nil)
	return nil
}

// Announce takes the addresses off this unit before its API server restarts, and
// lets them return after. Only a failed hook tool is an error.
func Announce(u *reactive.Unit, serving bool) error {
	formed, err := clustered(u)
	if formed && steer(u, serving) && !serving {
		u.Sleep(moveTime)
	}
	return reactive.FatalOnly(err)
}

// steer tells Pacemaker whether this unit's API server answers. It does not use
// standby, which is how an operator pauses a node.
func steer(u *reactive.Unit, serving bool) (told bool) {
	server := hacluster.APIDown
	if serving {
		server = "up"
	}
	err := setAttribute(u.Host, hacluster.APIAttribute, server, "up")
	if err != nil {
		// hacluster stops Pacemaker while it is paused, and says so itself.
		u.Warn("%v", err)
	}
	return err == nil
}

var standbyEnded = state.Named[bool]("standby-ended")

// endStandby does once what the stock charm would have done at its next update-status.
func endStandby(u *reactive.Unit, inherited bool) error {
	if !inherited || standbyEnded.Exists(u.Host) {
		return nil
	}
	if err := setAttribute(u.Host, "standby", "off", "off"); err != nil {
		u.Warn("%v", err)
		return nil
	}
	return standbyEnded.Save(u.Host, true)
}

// setAttribute gives this machine's Pacemaker node a lasting attribute, unless
// it has that value. One that was never set reads as unset.
func setAttribute(h *host.Host, name, value, unset string) error {
	attribute := []string{"--type", "nodes", "--node", h.Hostname, "--name", name}
	now, err := h.Run("crm_attribute", slices.Concat(attribute, []string{"--query", "--quiet", "--default", unset})...)
	if err == nil && strings.TrimSpace(string(now)) != value {
		if _, err = h.Run("crm_attribute", slices.Concat(attribute, []string{"--update", value})...); err == nil {
			h.Changed("set %s=%s on the Pacemaker node", name, value)
		}
	}
	return errors.Annotate(err, "cannot steer the virtual address: see crm status")
}
