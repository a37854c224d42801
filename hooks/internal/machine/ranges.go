package machine

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/words"
)

// keepServiceRanges makes service-cidr take effect, and tells the other units
// which addresses the option and the certificate have to go on covering.
func keepServiceRanges(u *reactive.Unit, client *kube.Client, peers hooktool.RelationID, network model.ServiceNetwork) error {
	address, err := client.ServiceAddress(u.Context(), "default", "kubernetes")
	if err != nil {
		return err
	}
	if network.APIAddress = cmp.Or(address, network.APIAddress); address == "" {
		u.RunAgain() // The API server is about to make it.
	}
	first, err := client.FirstServiceRanges(u.Context())
	if err != nil {
		return err
	}
	running, err := runningRanges(u)
	if err != nil {
		return err
	}
	narrower, err := harmlessNarrowing(u, client, first)
	switch {
	case err != nil:
		return err
	case narrower != nil:
		network.InUse = narrower
	case running != nil:
		network.InUse = running
	}
	text, _ := json.Marshal(network) // It is plain data.
	if _, err := u.Juju.UpdateAppBag(peers, hooktool.Bag{model.ServiceNetworkKey: string(text)}); err != nil || first == nil {
		return err
	}
	set := kube.Set{Name: "service-ranges", Kinds: []kube.Kind{kube.ServiceCIDRs}}
	for _, prefix := range network.InUse.Beyond(first) {
		set.Objects = append(set.Objects, kube.ServiceCIDR(prefix))
	}
	return model.Ensure(u, client, set, "set the option service-cidr")
}

// runningRanges gives service-cidr once this unit's API server has become ready with it.
func runningRanges(u *reactive.Unit) (options.CIDRs, error) {
	raw, err := model.RawOptions(u)
	good := historyOf(service.APIServer).Get(u.Host).Good
	if err != nil || good == nil || len(raw.Only("service-cidr").ChangedFrom(good.Options)) > 0 {
		return nil, err
	}
	o, err := model.Options(u)
	return o.ServiceCIDRs, reactive.FatalOnly(err)
}

// harmlessNarrowing gives a refused value of service-cidr that turns out to
// strand nothing, such as one that takes back a widening.
func harmlessNarrowing(u *reactive.Unit, client *kube.Client, first options.CIDRs) (options.CIDRs, error) {
	choice, err := model.OptionChoice(u)
	if err != nil {
		return nil, err
	}
	for _, refused := range choice.Refused {
		narrowing, ok := errors.AsType[*options.NarrowingError](refused)
		if !ok || !narrowing.Wanted.Holds(first) || narrowing.Wanted[0].Addr().Is4() != narrowing.InUse[0].Addr().Is4() {
			continue
		}
		services, err := client.ServiceAddresses(u.Context())
		if err != nil {
			return nil, err
		}
		stranded := slices.DeleteFunc(sets.Sorted(services), func(name string) bool {
			return !slices.ContainsFunc(services[name], func(address netip.Addr) bool { return !narrowing.Wanted.Contains(address) })
		})
		if len(stranded) == 0 {
			return narrowing.Wanted, nil
		}
		u.Warn("Services outside %s: %s", narrowing.Wanted, words.List(stranded, words.InStatus))
	}
	return nil, nil
}
