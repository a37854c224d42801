package charms

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/pki"
)

var easyRSACharm = juju.MustParseCharm(`
name: easyrsa
provides:
  client: {interface: tls-certificates}
`)

// EasyRSA is the certificate authority charm. Its leader signs whatever is
// asked, and issues again when the set of SANs or the CA changes.
type EasyRSA struct {
	CA *pki.CA

	issued map[certificateID]pki.Pair
}

// certificateID has no unit and no SANs for a client certificate, which all
// who ask for its name share.
type certificateID struct {
	ca                     *pki.CA
	unit, commonName, sans string
}

// Charm returns the charm to deploy.
func (e *EasyRSA) Charm() *juju.Charm { return easyRSACharm.With(reconciling(e.reconcile)) }

func (e *EasyRSA) reconcile(h *hook) {
	if !h.Unit.IsLeader() {
		return
	}
	for _, id := range h.relations("client") {
		shared := e.issue(h, "", "client", nil)
		answers := juju.Bag{"ca": string(e.CA.Cert), "client.cert": string(shared.Cert), "client.key": string(shared.Key)}
		for _, r := range h.remotes(id) {
			e.answer(h, r, answers)
		}
		h.publish(id, answers)
	}
}

func (e *EasyRSA) answer(h *hook, r remote, answers juju.Bag) {
	prefix := cmp.Or(r.bag["unit_name"], strings.ReplaceAll(r.unit, "/", "_"))
	if commonName := r.bag["common_name"]; commonName != "" {
		var sans []string
		h.must(json.Unmarshal([]byte(cmp.Or(r.bag["sans"], "[]")), &sans))
		pair := e.issue(h, r.unit, commonName, sans)
		answers[prefix+".server.cert"], answers[prefix+".server.key"] = string(pair.Cert), string(pair.Key)
	}
	if text := r.bag["cert_requests"]; text != "" {
		answers[prefix+".processed_requests"] = e.process(h, r.unit, text)
	}
	if text := r.bag["client_cert_requests"]; text != "" {
		answers[prefix+".processed_client_requests"] = e.process(h, "", text)
	}
}

// process answers server requests for a unit, or client requests for none.
func (e *EasyRSA) process(h *hook, unit, text string) string {
	var requests map[string]map[string][]string
	h.must(decode("a certificate request", text, &requests))
	processed := map[string]juju.Bag{}
	for commonName, request := range requests {
		sans, ok := request["sans"]
		if !ok {
			h.must(errors.Errorf("the request for %q has no sans", commonName))
		}
		pair := e.issue(h, unit, commonName, sans)
		processed[commonName] = juju.Bag{"cert": string(pair.Cert), "key": string(pair.Key)}
	}
	return encode(processed)
}

func (e *EasyRSA) issue(h *hook, unit, commonName string, sans []string) pki.Pair {
	id := certificateID{ca: e.CA, unit: unit, commonName: commonName}
	if unit != "" {
		sans = slices.Compact(slices.Sorted(slices.Values(sans)))
		id.sans = strings.Join(sans, " ")
	}
	pair, ok := e.issued[id]
	if ok {
		return pair
	}
	var err error
	if unit == "" {
		pair, err = e.CA.Client(commonName)
	} else {
		pair, err = e.CA.Server(commonName, sans...)
	}
	if e.issued == nil {
		e.issued = map[certificateID]pki.Pair{}
	}
	if h.must(err) {
		e.issued[id] = pair
	}
	return pair
}
