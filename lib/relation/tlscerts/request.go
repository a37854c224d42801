// Package tlscerts reads and writes the tls-certificates interface, on
// which a unit asks easyrsa or vault for its server and client certificates.
package tlscerts

import (
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/internal/wire"
)

const (
	// Endpoint is the control plane's name for its side of the relation.
	Endpoint = "certificates"
	// ClientName is the user that the API server is to kubelets.
	ClientName = "system:kube-apiserver"
)

// Request asks for one unit's certificates.
type Request struct {
	Unit string
	// Address becomes the common name, unless the unit has asked under another.
	Address string
	// Names are the host names and addresses that the server certificate must cover.
	Names []string
}

// Bag returns the keys to merge into own, the unit's databag. What own already
// says is kept wherever it means the same, since a change makes the CA reissue.
func (r Request) Bag(own hooktool.Bag, random io.Reader) (hooktool.Bag, error) {
	bag := hooktool.Bag{
		"unit_name": prefix(r.Unit),
		// The CA's hook fails unless the sans member exists.
		"client_cert_requests": `{"` + ClientName + `": {"sans": null}}`,
	}
	commonName := own["common_name"]
	if commonName == "" {
		commonName = r.Address
		bag["common_name"] = commonName
	}
	if own["certificate_name"] == "" {
		name, err := newUUID(random)
		if err != nil {
			return nil, err
		}
		bag["certificate_name"] = name
	}
	if names := canonical(append([]string{commonName, r.Address}, r.Names...)); !slices.Equal(names, RequestedNames(own)) {
		bag["sans"] = wire.List(names)
	}
	return bag, nil
}

// RequestedNames returns the names that a unit's own databag asks for, sorted.
func RequestedNames(own hooktool.Bag) []string {
	var names []string
	if json.Unmarshal([]byte(own["sans"]), &names) != nil {
		return nil
	}
	return canonical(names)
}

// ServiceNames returns the names by which pods reach the API server.
func ServiceNames(domain string, serviceCIDRs []netip.Prefix) []string {
	names := []string{
		"kubernetes", "kubernetes." + domain,
		"kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + domain,
	}
	for _, cidr := range serviceCIDRs {
		names = append(names, cidr.Masked().Addr().Next().String())
	}
	return names
}

// canonical gives each name one spelling, sorts them and drops repeats and blanks.
func canonical(names []string) []string {
	out := make([]string, 0, len(names))
	for _, name := range names {
		if addr, err := netip.ParseAddr(name); err == nil {
			name = addr.Unmap().String()
		}
		if name != "" {
			out = append(out, strings.ToLower(strings.TrimSuffix(name, ".")))
		}
	}
	slices.Sort(out)
	return slices.Compact(out)
}

// prefix is how the CA's keys name a unit.
func prefix(unit string) string { return strings.ReplaceAll(unit, "/", "_") }

func newUUID(random io.Reader) (string, error) {
	var b [16]byte
	if _, err := io.ReadFull(random, b[:]); err != nil {
		return "", errors.Annotate(err, "cannot draw a certificate name")
	}
	b[6] = b[6]&0x0f | 0x40
	b[8] = b[8]&0x3f | 0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]), nil
}
