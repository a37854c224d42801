package relations

import (
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/reactive"
)

func checkExpiry(u *reactive.Unit) error {
	expiring, err := model.Expiring(u)
	for _, e := range expiring {
		if e.Past {
			u.Report(reactive.Blocked("%s: %s", e.Cause, e.Cure))
		} else {
			u.Warn("%s: %s", e.Cause, e.Cure)
		}
	}
	return err
}
