package model

import (
	"encoding/json"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/hacluster"
)

// KeptOptionsKey is where the peers' application databag holds each option's last valid value.
const KeptOptionsKey = "muster-options"

// OptionChoice weighs the options as the operator wrote them against their last valid values.
var OptionChoice = reactive.Fact(func(u *reactive.Unit) (options.Choice, error) {
	var typed options.Raw
	if err := u.Juju.Config(&typed); err != nil {
		return options.Choice{}, errors.Annotate(err, "cannot read the options")
	}
	network, err := KnownServiceNetwork(u)
	if err != nil {
		return options.Choice{}, err
	}
	check := func(raw options.Raw) []*options.Error {
		return append(optionFaults(raw), options.ServiceRangeFaults(raw, network.InUse)...)
	}
	bag, err := SharedBag(u)
	var kept options.Kept
	_ = json.Unmarshal([]byte(bag[KeptOptionsKey]), &kept) // A new cluster has none.
	return kept.Choose(typed, check), reactive.FatalOnly(err)
})

func optionFaults(raw options.Raw) []*options.Error {
	faults := options.Faults(raw)
	if _, err := pools.Parse(raw.Pools); err != nil {
		faults = append(faults, &options.Error{Option: "pools", Cause: errors.Unwrap(err)}) // Both name the option.
	}
	_, err := hacluster.Parse("", raw.HAClusterVIP, raw.HAClusterDNS)
	if fault, invalid := errors.AsType[*options.Error](err); invalid {
		faults = append(faults, fault)
	}
	return faults
}

// RawOptions are the options in force. One that is refused has its last valid value.
func RawOptions(u *reactive.Unit) (options.Raw, error) {
	choice, err := OptionChoice(u)
	return choice.InForce, err
}

// Options are the options of Kubernetes itself. While one has never been valid,
// no handler that needs them runs.
var Options = reactive.Fact(func(u *reactive.Unit) (options.Cluster, error) {
	raw, err := RawOptions(u)
	if err != nil {
		return options.Cluster{}, err
	}
	return options.ParseCluster(raw)
})
