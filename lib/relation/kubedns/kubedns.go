// Package kubedns reads the kube-dns interface, on which a DNS charm takes the
// place of the built-in cluster DNS. The control plane writes nothing.
package kubedns

import (
	"cmp"
	"strconv"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/internal/wire"
)

const (
	// Endpoint is the control plane's name for its side of the relation.
	Endpoint = "dns-provider"
	// DefaultPort is where cluster DNS listens unless a provider says otherwise.
	DefaultPort = 53
)

// Service is the DNS service that pods use. A zero field is not known.
type Service struct {
	Address string `json:"address,omitempty"`
	Domain  string `json:"domain"`
	Port    int    `json:"port"`
}

// Parse reads a provider unit's databag, in which every key is optional.
// kube-control passes the values on under the same keys.
func Parse(bag hooktool.Bag) (Service, error) {
	s := Service{Address: bag["sdn-ip"], Domain: bag["domain"]}
	if s.Address != "" && !wire.IsIP(s.Address) {
		return Service{}, errors.Errorf("cannot read sdn-ip: %.80q is not an IP address", s.Address)
	}
	if s.Domain != "" && !wire.IsDNSName(s.Domain) {
		return Service{}, errors.Errorf("cannot read domain: %.80q is not a domain name", s.Domain)
	}
	if text := bag["port"]; text != "" {
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil || port == 0 {
			return Service{}, errors.Errorf("cannot read port: %.80q is not a number from 1 to 65535", text)
		}
		s.Port = int(port)
	}
	return s, nil
}

// Or returns s with each unknown field taken from fallback.
func (s Service) Or(fallback Service) Service {
	return Service{
		Address: cmp.Or(s.Address, fallback.Address),
		Domain:  cmp.Or(s.Domain, fallback.Domain),
		Port:    cmp.Or(s.Port, fallback.Port),
	}
}
