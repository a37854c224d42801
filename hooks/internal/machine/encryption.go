package machine

import (
	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
)

// EncryptionFile gives the encryption configuration with which the API server
// was last ready, or else the one in the operator's flags, or "".
func EncryptionFile(u *reactive.Unit) (string, error) {
	args, err := APIServerArgs(u)
	if good := historyOf(service.APIServer).Get(u.Host).Good; good != nil && args[component.EncryptionFlag] == nil {
		return good.Spec.Flags[component.EncryptionFlag], err
	}
	return args.Last(component.EncryptionFlag), err
}
