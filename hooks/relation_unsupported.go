package hooks

import (
	"strings"

	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
)

// unsupportedEndpoints are declared only so that Juju allows a refresh from the stock charm.
var unsupportedEndpoints = []string{
	"aws", "azure", "ceph-client", "gcp", "ha", "keystone-credentials", "openstack", "vault-kv",
}

// noteUnsupported names in the status whatever the operator asked for and does not get.
var noteUnsupported = reactive.Handler{
	Name: "note-unsupported",
	When: []reactive.Condition{notDying},
	Run: func(u *reactive.Unit) error {
		var related []string
		for _, endpoint := range unsupportedEndpoints {
			ids, err := liveRelations(u, endpoint)
			if err != nil {
				return err
			}
			if len(ids) > 0 {
				related = append(related, endpoint)
			}
		}
		if len(related) > 0 {
			u.Warn("ignoring unsupported relations: %s", strings.Join(related, ", "))
		}
		raw, err := rawOptions.Of(u)
		if err != nil {
			return err
		}
		if changed := options.Unsupported(raw); len(changed) > 0 {
			u.Warn("ignoring unsupported options: %s", strings.Join(changed, ", "))
		}
		return nil
	},
}
