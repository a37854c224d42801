// Package hacluster writes the hacluster interface, which has a subordinate
// keep virtual addresses or DNS names on one unit with Pacemaker.
package hacluster

import (
	"cmp"
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/relation/internal/wire"
)

// Endpoint is the control plane's name for its side of the relation.
const Endpoint = "ha"

// A Pacemaker node has the attribute APIAttribute, set to APIDown, while its
// API server does not answer.
const (
	APIAttribute = "muster-api"
	APIDown      = "down"
)

const (
	// MaxHosts bounds the addresses or names. hacluster runs crm several times for each.
	MaxHosts = 64

	// preferServing outweighs hacluster's stickiness of 100. It bans no node, so
	// with every server down an address stays where it is. A node of the stock
	// charm has no attribute, and counts as serving.
	preferServing = "rule 10000: not_defined " + APIAttribute + " or " + APIAttribute + " ne " + APIDown
	watchAddress  = `  meta migration-threshold="INFINITY" failure-timeout="5s"  op monitor timeout="20s" interval="10s" depth="0"`
)

// Request is what every unit asks for. The resources have the stock charm's
// names and parameters, so that Pacemaker sees no change at a takeover.
type Request struct {
	Application string
	// Addresses and Names are as the operator typed them.
	Addresses, Names []string
}

// Parse checks the options ha-cluster-vip and ha-cluster-dns. The error is an *options.Error.
func Parse(application, addresses, names string) (Request, error) {
	r := Request{Application: application, Addresses: strings.Fields(addresses), Names: strings.Fields(names)}
	if err := cmp.Or(checkCount(r.Addresses), r.checkAddresses()); err != nil {
		return Request{}, &options.Error{Option: "ha-cluster-vip", Cause: err}
	}
	if err := cmp.Or(checkCount(r.Names), r.checkNames()); err != nil {
		return Request{}, &options.Error{Option: "ha-cluster-dns", Cause: err}
	}
	return r, nil
}

func checkCount(hosts []string) error {
	if len(hosts) > MaxHosts {
		return errors.Errorf("it has more than %d entries: shorten it", MaxHosts)
	}
	return nil
}

func (r Request) checkAddresses() error {
	seen := map[netip.Addr]bool{}
	for _, text := range r.Addresses {
		address, _ := netip.ParseAddr(text)
		if !wire.IsIP(text) || !address.IsGlobalUnicast() || address.Is4In6() {
			return errors.Errorf("%.64q is not a unicast IP address: give addresses with no mask, and put a name in ha-cluster-dns", text)
		}
		if seen[address] {
			return errors.Errorf("%s is listed twice: list it once", address)
		}
		seen[address] = true
	}
	return nil
}

func (r Request) checkNames() error {
	seen := map[string]bool{}
	for _, name := range r.Names {
		switch {
		case len(r.Addresses) > 0:
			return errors.New("ha-cluster-vip is set too: empty one of them")
		case wire.IsIP(name) || !wire.IsDNSName(name):
			return errors.Errorf("%.64q is not a DNS name: put an address in ha-cluster-vip", name)
		case seen[name]:
			return errors.Errorf("%s is listed twice: list it once", name)
		}
		seen[name] = true
	}
	return nil
}

// IsZero reports whether nothing is asked for.
func (r Request) IsZero() bool { return len(r.Addresses)+len(r.Names) == 0 }

type resource struct{ name, agent, params string }

// addressResources gives the stock charm's one name for IPv6 to the last such
// address, which is the one that the stock charm kept.
func (r Request) addressResources() []resource {
	var resources []resource
	isIPv6 := func(address string) bool { return strings.Contains(address, ":") }
	for i, address := range r.Addresses {
		tag, agent, param := shortHash(address), "IPaddr2", "ip"
		if isIPv6(address) {
			if !slices.ContainsFunc(r.Addresses[i+1:], isIPv6) {
				tag = "None"
			}
			tag, agent, param = tag+"_ipv6addr", "IPv6addr", "ipv6addr"
		}
		resources = append(resources, resource{
			name:   fmt.Sprintf("res_%s_%s_vip", r.Application, tag),
			agent:  "ocf:heartbeat:" + agent,
			params: fmt.Sprintf("  params %s=%q", param, address) + watchAddress,
		})
	}
	return resources
}

// nameResources likewise gives the stock charm's one name to the last.
func (r Request) nameResources(unitAddress string) []resource {
	var resources []resource
	for i, name := range r.Names {
		tag := "public"
		if i < len(r.Names)-1 {
			tag = shortHash(name)
		}
		resources = append(resources, resource{
			name:   fmt.Sprintf("res_%s_%s_hostname", strings.ReplaceAll(r.Application, "-", "_"), tag),
			agent:  "ocf:maas:dns",
			params: fmt.Sprintf("  params  fqdn=%q ip_address=%q", name, unitAddress),
		})
	}
	return resources
}

func shortHash(text string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(text)))[:7] }

// Bag returns the unit's keys, given those that it has now. hacluster deletes
// only what is listed, so the list keeps every address that was ever dropped,
// until it returns. The error is errors.NotYetAvailable while a name lacks the
// unit's address.
func (r Request) Bag(own hooktool.Bag) (hooktool.Bag, error) {
	resources, group := r.addressResources(), "grp_"+r.Application+"_vips"
	if len(r.Names) > 0 {
		if !wire.IsIP(own["ingress-address"]) {
			return nil, errors.NotYetAvailable
		}
		resources, group = r.nameResources(own["ingress-address"]), "grp_"+r.Application+"_hostnames"
	}
	agents, params, locations, groups := map[string]string{}, map[string]string{}, map[string]string{}, map[string]string{}
	for _, each := range resources {
		agents[each.name], params[each.name] = each.agent, each.params
		locations["loc_"+each.name] = each.name + " " + preferServing
	}
	if len(agents) > 0 {
		groups[group] = strings.Join(slices.Sorted(maps.Keys(agents)), " ")
	}
	dropped := slices.DeleteFunc(everAskedFor(own), func(name string) bool { return agents[name] != "" })
	return hooktool.Bag{
		"json_resources":        wire.JSON(agents),
		"json_resource_params":  wire.JSON(params),
		"json_groups":           wire.JSON(groups),
		"json_locations":        wire.JSON(locations),
		"json_delete_resources": wire.List(dropped),
		"corosync_mcastport":    "4440",
	}, nil
}

// everAskedFor names the addresses and DNS names in a unit's databag. It leaves
// out the services that an old charm listed, which a deletion would stop.
func everAskedFor(own hooktool.Bag) []string {
	var agents map[string]string
	var names []string
	// A key that is absent or damaged names nothing.
	_ = json.Unmarshal([]byte(own["json_resources"]), &agents)
	_ = json.Unmarshal([]byte(own["json_delete_resources"]), &names)
	names = slices.DeleteFunc(slices.AppendSeq(names, maps.Keys(agents)), func(name string) bool {
		return !strings.HasSuffix(name, "_vip") && !strings.HasSuffix(name, "_hostname")
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// Clustered reports whether a unit of hacluster says that Pacemaker runs.
func Clustered(bag hooktool.Bag) bool { return bag["clustered"] == "yes" }
