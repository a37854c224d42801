// Package dns runs CoreDNS in the cluster, and keeps true what pods were told of it.
package dns

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/coredns"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/templates"
)

const (
	serviceName = "kube-dns"
	// historyKey holds a coredns.History in the peers' application databag, where
	// it outlives the objects and passes from leader to leader.
	historyKey = "muster-dns"
)

// Feature is the DNS handlers, and what they need of others.
type Feature struct {
	API     reactive.Input[*kube.Client]
	Running reactive.Input[service.Release]
	// Inherited reports whether an object is an add-on that Muster is to take over.
	Inherited func(kube.Object) bool
}

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{phase.Cluster: {
		{Name: "recall-dns", Gives: &history, When: model.Leading, Run: model.UsingAPI(reactive.With3(f.API, model.Options, f.Running, recall))},
		{Name: "deploy-dns", When: model.Leading, Run: model.UsingAPI(reactive.With3(f.API, model.Options, f.Running, f.deploy))},
		{Name: "find-dns", Gives: &address, When: model.Leading, Run: model.UsingAPI(reactive.With(f.API, find))},
	}}
}

// Actions implements reactive.Feature.
func (Feature) Actions() []reactive.Action { return nil }

var (
	history reactive.Result[coredns.History]
	address reactive.Result[string]
)

// Address gives the leader the address of the kube-dns Service, or "" when
// there is no such Service. While the API server is down it is an error.
func Address(u *reactive.Unit) (string, error) { return address.Of(u) }

// recall brings the history up to date before anything can delete the Service.
func recall(u *reactive.Unit, client *kube.Client, o options.Cluster, release service.Release) error {
	shared, err := model.SharedBag(u)
	if err != nil {
		return err
	}
	live, err := client.ServiceAddress(u.Context(), kube.SystemNamespace, serviceName)
	if err != nil {
		return err
	}
	var h coredns.History
	_ = json.Unmarshal([]byte(shared[historyKey]), &h) // A new cluster has none.
	h.Address, h.FirstRelease = cmp.Or(live, h.Address), cmp.Or(h.FirstRelease, release.Minor())
	return remember(u, h.WithDomain(o.DNSDomain))
}

func remember(u *reactive.Unit, h coredns.History) error {
	peers, err := model.PeerRelation(u)
	if err != nil {
		return err
	}
	history.Set(u, h)
	text, _ := json.Marshal(h) // It holds only strings.
	_, err = u.Juju.UpdateAppBag(peers, hooktool.Bag{historyKey: string(text)})
	return err
}

func find(u *reactive.Unit, client *kube.Client) error {
	live, err := client.ServiceAddress(u.Context(), kube.SystemNamespace, serviceName)
	if err != nil {
		return err
	}
	address.Set(u, live)
	h, err := history.Of(u)
	if err != nil || live == "" {
		return reactive.FatalOnly(err)
	}
	h.Address = live
	return remember(u, h)
}

// deploy runs CoreDNS, or removes it when dns-provider is none. It never
// touches a DNS service that an operator installed under the same names.
func (f Feature) deploy(u *reactive.Unit, client *kube.Client, o options.Cluster, release service.Release) error {
	h, err := history.Of(u)
	if err != nil {
		return err
	}
	want := templates.DNS{
		Domain: h.Domains[0], EarlierDomains: h.Domains[1:], Image: image(o, release),
		Address: cmp.Or(h.Address, coredns.FirstAddress(o.ServiceCIDRs[0])),
	}
	if !o.CoreDNS {
		set, err := templates.CoreDNS(want)
		if err != nil {
			return err
		}
		set.Leave = f.isOperators
		return client.Discard(u.Context(), set)
	}
	ensure := func() error {
		set, err := templates.CoreDNS(want)
		if err != nil {
			return err
		}
		set.Undone = func(edited kube.Object) { model.NoticeUndone(u, edited, placeFor(edited)) }
		set.Leave = func(live kube.Object) bool {
			return f.isOperators(live) || !live.Managed() && release.Minor() == h.FirstRelease && stillServes(u, client, live, o)
		}
		return client.Ensure(u.Context(), set)
	}
	err = ensure()
	if errors.Is(err, kube.AddressRefused) && h.Address == "" {
		want.Address = "" // No pod knows of one yet, so any will do.
		err = ensure()
	}
	if errors.Is(err, kube.AddressRefused) {
		return reactive.Blocked("cannot give Service %s its address %s back, which running pods use: delete the Service that has it, "+
			"or create a %[1]s of your own and restart the pods", serviceName, want.Address)
	} else if err != nil {
		return err
	}
	return checkRollout(u, client)
}

func image(o options.Cluster, release service.Release) string {
	minor, numbered := service.MinorNumber(release.Minor())
	if !numbered {
		minor = math.MaxInt // The track "latest".
	}
	return cmp.Or(o.CoreDNSImage, coredns.Image(o.ImageRegistry, minor))
}

// placeFor says where an edit to one of the objects belongs.
func placeFor(edited kube.Object) string {
	switch {
	case edited.Exists() && edited.Kind == kube.ConfigMaps.Name:
		return "put zones and forwarders in ConfigMap " + customConfig + " of " + kube.SystemNamespace
	case edited.Exists() && edited.Kind == kube.Deployments.Name:
		return "set option coredns-image, or dns-provider=none to run a DNS of your own"
	}
	return "to run a DNS of your own, set dns-provider=none"
}

// checkRollout tells of new pods that do not come up. Any old ones go on serving.
func checkRollout(u *reactive.Unit, client *kube.Client) error {
	var deployment struct {
		Status struct{ Conditions []kube.Condition }
	}
	live, err := client.Live(u.Context(), kube.Deployments.Object(kube.SystemNamespace, "coredns"))
	if err != nil || !live.Managed() {
		return err
	}
	err = live.Decode(&deployment)
	if slices.Contains(deployment.Status.Conditions, kube.Condition{Type: "Progressing", Status: "False"}) {
		u.Warn("new CoreDNS pods do not start: see kubectl -n %s describe pod -l k8s-app=kube-dns; "+
			"if their image cannot be pulled, set option coredns-image", kube.SystemNamespace)
	}
	return err
}
