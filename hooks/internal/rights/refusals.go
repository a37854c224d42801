package rights

import (
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/clients"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/reactive"
)

// refusalLife spans a few of the update-status hooks at which a charm tries again.
const refusalLife = 15 * time.Minute

// reportRefusals shows, for each pool, a write that this unit's API server has
// lately refused and that the rules still do not allow.
func reportRefusals(u *reactive.Unit, all []clients.Rights, noDaemon bool) error {
	if noDaemon || !slices.ContainsFunc(all, func(r clients.Rights) bool { return r.Role != pools.AdminRole }) {
		return nil
	}
	refusals, err := recentRefusals(u)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		u.Warn("cannot look for refused writes: %v", err)
	}
	names := []string{u.Env.Application()}
	for _, r := range all {
		names = append(names, r.Name)
	}
	for _, r := range all {
		u.Warn("%s", r.Advice(refusals, names))
	}
	return nil
}

func recentRefusals(u *reactive.Unit) ([]clients.Refusal, error) {
	log, err := os.Open(u.Host.Path(host.APIAuditLog))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	return clients.Refusals(log, u.Now().Add(-refusalLife))
}
