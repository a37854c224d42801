package cluster

import (
	"encoding/json"

	"github.com/muster-charm/muster/tests/juju"
)

// Key is one object of list-keys format=json.
type Key struct {
	Name, ID, State, Created string
	WaitingFor               string `json:"waiting-for"`
}

// Keys returns what list-keys shows on the unit.
func (cp *ControlPlane) Keys() (keys []Key) {
	cp.cluster.t.Helper()
	cp.cluster.check(json.Unmarshal([]byte(cp.MustRun("list-keys", juju.Params{"format": "json"})["keys"]), &keys))
	return keys
}
