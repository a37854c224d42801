package relations

import (
	"strings"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
)

// unsupportedEndpoints are declared only so that Juju allows a refresh from the stock charm.
var unsupportedEndpoints = []string{"ceph-client", "keystone-credentials", "openstack", "vault-kv"}

// noteUnsupported names in the status whatever the operator asked for and does not get.
func noteUnsupported(u *reactive.Unit, raw options.Raw) error {
	var related []string
	for _, endpoint := range unsupportedEndpoints {
		ids, err := model.Relations(u, endpoint)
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
	if changed := options.Unsupported(raw); len(changed) > 0 {
		u.Warn("ignoring unsupported options: %s", strings.Join(changed, ", "))
	}
	return nil
}
