package tlscerts

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/json"
	"maps"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/certs"
	"github.com/muster-charm/muster/lib/hooktool"
)

// Set is a unit's certificates and keys in PEM. Each key belongs to its
// certificate, and each certificate comes from the CA and ends with its chain.
type Set struct {
	CA                    []byte
	ServerCert, ServerKey []byte
	ClientCert, ClientKey []byte
	// Missing lists requested names that the server certificate lacks. The CA
	// leaves the old certificate in place until it has issued the new one.
	Missing []string
}

// pair is a certificate and its key as the CA writes them.
type pair struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

// Parse finds a unit's certificates in the databags of the CA's units, which
// can lag one another. It prefers the server certificate that covers most of
// names, and then the newest: a unit that has fallen silent keeps its old one.
// The error is errors.NotYetAvailable while the CA has not answered.
func Parse(bags []hooktool.Bag, unit string, names []string) (Set, error) {
	var (
		sets  []Set
		fault error
	)
	for _, own := range bags {
		for _, bag := range withAuthorities(own, bags) {
			found, err := parseBag(bag, prefix(unit), names)
			if len(found) > 0 {
				sets = append(sets, slices.MinFunc(found, byMissing))
			}
			fault = cmp.Or(fault, err)
		}
	}
	if len(sets) == 0 {
		return Set{}, cmp.Or(fault, error(errors.NotYetAvailable))
	}
	best := slices.MinFunc(sets, byMissing)
	sets = slices.DeleteFunc(sets, func(s Set) bool { return byMissing(s, best) > 0 })
	newest := certs.Newest(sets, func(s Set) []byte { return s.ServerCert })
	// The client certificate can be renewed by itself.
	sets = slices.DeleteFunc(sets, func(s Set) bool { return !bytes.Equal(s.ServerCert, newest.ServerCert) })
	return certs.Newest(sets, func(s Set) []byte { return s.ClientCert }), nil
}

func byMissing(a, b Set) int { return len(a.Missing) - len(b.Missing) }

// withAuthorities returns a databag that names no CA once with the CA of each
// other unit, since any of those may be out of date.
func withAuthorities(bag hooktool.Bag, bags []hooktool.Bag) []hooktool.Bag {
	all := []hooktool.Bag{bag}
	for _, other := range bags {
		if bag["ca"] == "" && other["ca"] != "" {
			merged := hooktool.Bag{}
			maps.Copy(merged, bag)
			merged["ca"], merged["chain"] = other["ca"], other["chain"]
			all = append(all, merged)
		}
	}
	return all
}

// parseBag returns a Set for each sound server certificate, and the first fault.
func parseBag(bag hooktool.Bag, unit string, names []string) ([]Set, error) {
	clients, err := decodePairs(bag, unit+".processed_client_requests")
	if err != nil {
		return nil, err
	}
	client, answered := clients[ClientName]
	if bag["ca"] == "" || !answered {
		return nil, nil
	}
	issuers, err := certs.Parse([]byte(bag["ca"] + "\n" + bag["chain"]))
	if err != nil {
		return nil, errors.Annotate(err, "cannot read the CA certificate")
	}
	if _, err := client.verify(issuers); err != nil {
		return nil, errors.Annotate(err, "cannot use the client certificate")
	}
	servers, fault := serverPairs(bag, unit)
	var sets []Set
	for _, server := range servers {
		leaf, err := server.verify(issuers)
		if err != nil {
			fault = cmp.Or(fault, errors.Annotate(err, "cannot use the server certificate"))
			continue
		}
		sets = append(sets, Set{
			CA:         []byte(bag["ca"]),
			ServerCert: server.chained(bag["chain"]), ServerKey: []byte(server.Key),
			ClientCert: client.chained(bag["chain"]), ClientKey: []byte(client.Key),
			Missing: missing(leaf, names),
		})
	}
	return sets, fault
}

// serverPairs returns the answer to the unit's request, then those to the
// further requests that the existing charm makes when its address changes.
func serverPairs(bag hooktool.Bag, unit string) ([]pair, error) {
	var pairs []pair
	if p := (pair{Cert: bag[unit+".server.cert"], Key: bag[unit+".server.key"]}); p.Cert != "" && p.Key != "" {
		pairs = append(pairs, p)
	}
	further, err := decodePairs(bag, unit+".processed_requests")
	for _, name := range slices.Sorted(maps.Keys(further)) {
		pairs = append(pairs, further[name])
	}
	return pairs, err
}

func decodePairs(bag hooktool.Bag, key string) (map[string]pair, error) {
	var pairs map[string]pair
	if text := bag[key]; text != "" && json.Unmarshal([]byte(text), &pairs) != nil {
		return nil, errors.Errorf("cannot read %s: want a JSON object with a cert and key for each name", key)
	}
	return pairs, nil
}

func (p pair) verify(issuers []*x509.Certificate) (*x509.Certificate, error) {
	leaf, err := certs.Leaf([]byte(p.Cert), []byte(p.Key))
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(issuers, func(issuer *x509.Certificate) bool { return leaf.CheckSignatureFrom(issuer) == nil }) {
		return nil, errors.New("the published CA did not sign it")
	}
	return leaf, nil
}

func (p pair) chained(chain string) []byte {
	if chain == "" {
		return []byte(p.Cert)
	}
	return []byte(p.Cert + "\n" + chain)
}

func missing(leaf *x509.Certificate, names []string) []string {
	covered := slices.Clone(leaf.DNSNames)
	for _, ip := range leaf.IPAddresses {
		covered = append(covered, ip.String())
	}
	covered = canonical(covered)
	return slices.DeleteFunc(canonical(names), func(name string) bool { return slices.Contains(covered, name) })
}
