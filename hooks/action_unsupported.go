package hooks

import (
	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/reactive"
)

// cisParams are declared so that a script written for the stock charm gets the reason.
type cisParams struct {
	Apply   string `json:"apply"`
	Config  string `json:"config"`
	Release string `json:"release"`
}

var cisBenchmark = reactive.NewAction("cis-benchmark", func(*reactive.Unit, cisParams) (reactive.Results, error) {
	return nil, errors.New("cis-benchmark is not supported; run kube-bench on the unit instead")
})
