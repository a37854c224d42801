package model

import (
	"encoding/json"

	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
)

// ServiceNetworkKey is where the peers' application databag holds the ServiceNetwork.
const ServiceNetworkKey = "muster-service-network"

// ServiceNetwork is what the leader has found of the addresses of Services.
type ServiceNetwork struct {
	// InUse are the ranges in which Services may have addresses.
	InUse options.CIDRs `json:"in-use"`
	// APIAddress is that of the Service kubernetes, which keeps it when the range changes.
	APIAddress string `json:"api-address"`
}

// KnownServiceNetwork is empty until the leader's API server has been ready.
var KnownServiceNetwork = reactive.Fact(func(u *reactive.Unit) (network ServiceNetwork, err error) {
	bag, err := SharedBag(u)
	if json.Unmarshal([]byte(bag[ServiceNetworkKey]), &network) != nil {
		network = ServiceNetwork{}
	}
	return network, reactive.FatalOnly(err)
})
