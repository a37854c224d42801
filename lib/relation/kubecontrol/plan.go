package kubecontrol

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/internal/wire"
	"github.com/muster-charm/muster/lib/relation/kubedns"
	"github.com/muster-charm/muster/lib/relation/loadbalancer"
)

// Plan is what the leader has decided to tell workers, and what it rests on.
// Any changed byte restarts every kubelet, so the plan remembers whatever the
// leader can lose sight of for a while, and passes from leader to leader.
type Plan struct {
	// Keys is what every unit copies to each relation. It is empty until there
	// is something that a worker can use.
	Keys hooktool.Bag `json:"keys,omitempty"`
	// Options holds the last valid options, and is nil before any.
	Options   *Options  `json:"options,omitempty"`
	Balancers Balancers `json:"balancers,omitzero"`
	Provided
	// BuiltinDNS is an address.
	BuiltinDNS string `json:"builtin-dns,omitempty"`
	// Servers holds, by unit, the API servers that workers may be sent to.
	Servers map[string]string `json:"servers,omitempty"`
}

// Provided is what a related DNS charm says.
type Provided struct {
	ProvidedDNS kubedns.Service `json:"provided-dns,omitzero"`
	// DNSAnswers is what each of its units said when the plan was made.
	DNSAnswers []kubedns.Service `json:"dns-answers,omitempty"`
}

// Options is the part of the charm's options that concerns workers.
type Options struct {
	// Endpoint is the URL of a balancer that the operator runs, or "".
	Endpoint   string   `json:"endpoint,omitempty"`
	DefaultCNI string   `json:"default-cni,omitempty"`
	Domain     string   `json:"domain"`
	CoreDNS    bool     `json:"core-dns"`
	Registry   string   `json:"registry"`
	Labels     []string `json:"labels,omitempty"`
	Taints     []string `json:"taints,omitempty"`
}

// Balancers holds the addresses of the related balancers.
type Balancers struct {
	Internal string `json:"internal,omitempty"`
	External string `json:"external,omitempty"`
}

// Server is what a control-plane unit says of its API server. It is the zero
// value for a unit that the leader has not heard from.
type Server struct {
	URL string
	// Served is true when the API server has answered at some time.
	Served bool
}

// View is what the leader sees in one hook.
type View struct {
	ClusterName   string
	ExternalCloud bool
	// Options is nil while an option is invalid.
	Options   *Options
	Balancers Balancers
	// BalancerDue is true while a related balancer has yet to answer.
	BalancerDue bool
	Provided
	// BuiltinDNS is nil when the API server could not be asked.
	BuiltinDNS *string
	// Units holds every control-plane unit that has not left.
	Units map[string]Server
}

// Next returns the plan that follows p. It is p again when nothing that
// matters to a worker is known to have changed.
func (p Plan) Next(v View) Plan {
	p.Options = cmp.Or(v.Options, p.Options)
	p.Balancers, p.Provided = v.Balancers, v.Provided
	// A built-in Service that is missing but wanted is about to be made again.
	if v.BuiltinDNS != nil && (*v.BuiltinDNS != "" || p.Options != nil && !p.Options.CoreDNS) {
		p.BuiltinDNS = *v.BuiltinDNS
	}
	p.Servers = p.servers(v.Units)
	if p.Options == nil || len(p.Servers) == 0 {
		return p
	}
	premature := len(p.Keys) == 0 && v.BalancerDue && p.Options.Endpoint == "" && p.Balancers.Internal == ""
	if premature {
		return p
	}
	p.Keys = Settings{
		APIEndpoints:  p.Endpoints(),
		ClusterName:   v.ClusterName,
		DefaultCNI:    p.Options.DefaultCNI,
		DNS:           p.DNS(p.Options.Domain),
		ExternalCloud: v.ExternalCloud,
		Registry:      p.Options.Registry,
		Labels:        p.Options.Labels,
		Taints:        p.Options.Taints,
	}.Bag()
	return p
}

// servers lists the units that have been ready, since a worker has no failover.
// One that the leader has not heard from stays as it was.
func (p Plan) servers(units map[string]Server) map[string]string {
	listed := map[string]string{}
	for unit, server := range units {
		switch {
		case server.Served && server.URL != "":
			listed[unit] = server.URL
		case server.URL == "" && p.Servers[unit] != "":
			listed[unit] = p.Servers[unit]
		}
	}
	return listed
}

// Endpoints returns the URLs of the API, in no order. It is for a plan that has Options.
func (p Plan) Endpoints() []string {
	shared := cmp.Or(
		p.Options.Endpoint,
		loadbalancer.Internal.URL(p.Balancers.Internal),
		loadbalancer.External.URL(p.Balancers.External),
	)
	if shared != "" {
		return []string{shared}
	}
	return slices.Collect(maps.Values(p.Servers))
}

// DNS returns the cluster's DNS service, in domain unless a provider names its own.
func (p Plan) DNS(domain string) kubedns.Service {
	return p.ProvidedDNS.Or(kubedns.Service{Address: p.BuiltinDNS, Domain: domain, Port: kubedns.DefaultPort})
}

// Encode returns the plan as text. Equal plans give equal bytes.
func (p Plan) Encode() string { return wire.JSON(p) }

// DecodePlan reads what Encode wrote.
func DecodePlan(text string) (Plan, error) {
	var p Plan
	if err := json.Unmarshal([]byte(text), &p); err != nil {
		return Plan{}, errors.Annotate(err, "cannot read the kube-control plan")
	}
	return p, nil
}
