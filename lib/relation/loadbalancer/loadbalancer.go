// Package loadbalancer reads and writes the loadbalancer interface, on which
// the leader asks for an address in front of the API servers. Both sides use
// their application databags.
package loadbalancer

import (
	"cmp"
	"crypto/md5"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/internal/wire"
)

// Balancer is one of the two that the control plane can ask for.
type Balancer struct {
	// Endpoint is the control plane's name for its side of the relation.
	Endpoint string
	name     string
	port     int
	public   bool
}

var (
	// Internal serves the cluster's own machines.
	Internal = Balancer{Endpoint: "loadbalancer-internal", name: "api-server-internal", port: 6443}
	// External serves people.
	External = Balancer{Endpoint: "loadbalancer-external", name: "api-server-external", port: 443, public: true}
)

// Both returns Internal and External.
func Both() []Balancer { return []Balancer{Internal, External} }

// requestFormat is laid out as the interface's own library writes it, so that
// the same id gives the same bytes and hash after a takeover. A provider skips,
// without a word, a request that has any other field.
const requestFormat = `{"algorithm": [], "backends": %s, "health_checks": ` +
	`[{"interval": 30, "path": "/livez", "port": 6443, "protocol": "http", "retries": 3}], ` +
	`"id": %s, "ingress_address": null, "name": "%s", "port_mapping": {"%d": 6443}, "protocol": "tcp", "public": %t, ` +
	`"sent_hash": %s, "sticky": false, "tls_cert": null, "tls_key": null, "tls_termination": false}`

// sentRequest is what matters of a request that has been made.
type sentRequest struct {
	ID       string   `json:"id"`
	Backends []string `json:"backends"`
}

func (b Balancer) sent(own hooktool.Bag) (sent sentRequest) {
	if json.Unmarshal([]byte(own["request_"+b.name]), &sent) != nil {
		return sentRequest{}
	}
	return sent
}

// TakesEveryUnit reports whether own, the application's databag, has a request
// that names no backend. The provider then uses every unit, ready or not.
func (b Balancer) TakesEveryUnit(own hooktool.Bag) bool {
	sent := b.sent(own)
	return sent.ID != "" && len(sent.Backends) == 0
}

// Request returns the keys to merge into own, for a balancer in front of some
// addresses. It keeps the id of a request that is already there: a provider
// takes a new id for a new balancer.
func (b Balancer) Request(own hooktool.Bag, backends []string, random io.Reader) (hooktool.Bag, error) {
	key, sent := "request_"+b.name, b.sent(own)
	if sent.ID == "" {
		var id [16]byte
		if _, err := io.ReadFull(random, id[:]); err != nil {
			return nil, errors.Annotate(err, "cannot draw a request id")
		}
		sent.ID = hex.EncodeToString(id[:])
	}
	render := func(hash string) string {
		return fmt.Sprintf(requestFormat, wire.List(slices.Sorted(slices.Values(backends))), wire.JSON(sent.ID), b.name, b.port, b.public, hash)
	}
	// The provider only echoes the hash; nothing trusts it.
	sum := md5.Sum([]byte(render("null")))
	return hooktool.Bag{"version": "1", key: render(wire.JSON(hex.EncodeToString(sum[:])))}, nil
}

type response struct {
	Address string                     `json:"address"`
	Error   string                     `json:"error"`
	Message string                     `json:"error_message"`
	Fields  map[string]json.RawMessage `json:"error_fields"`
}

// Address reads the provider's databag. It needs nothing from the request,
// which followers cannot read. The error is errors.NotYetAvailable until the
// provider has answered, and otherwise gives the provider's reason.
func (b Balancer) Address(provider hooktool.Bag) (string, error) {
	key := "response_" + b.name
	if provider["version"] == "" || provider[key] == "" {
		return "", errors.NotYetAvailable
	}
	var r response
	if err := json.Unmarshal([]byte(provider[key]), &r); err != nil {
		return "", errors.Annotatef(err, "cannot read %s", key)
	}
	if r.Error != "" {
		return "", errors.Errorf("cannot get an address: the provider says %.200q", r.reason())
	}
	if !wire.IsIP(r.Address) && !wire.IsDNSName(r.Address) {
		return "", errors.Errorf("cannot read %s: %.80q is not an IP address or host name", key, r.Address)
	}
	return r.Address, nil
}

func (r response) reason() string {
	var parts []string
	if r.Message != "" {
		parts = append(parts, r.Message)
	}
	for _, field := range slices.Sorted(maps.Keys(r.Fields)) {
		parts = append(parts, field+": "+strings.Trim(string(r.Fields[field]), `"`))
	}
	return cmp.Or(strings.Join(parts, "; "), r.Error)
}

// URL returns the API server's URL behind the balancer at address, or "" for no address.
func (b Balancer) URL(address string) string {
	if address == "" {
		return ""
	}
	return "https://" + net.JoinHostPort(address, strconv.Itoa(b.port))
}
