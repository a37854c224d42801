package charms

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/tests/juju"
)

var balancerCharm = juju.MustParseCharm(`
name: kubeapi-load-balancer
provides:
  lb-consumers: {interface: loadbalancer}
`)

// LoadBalancer is the kubeapi-load-balancer charm. It carries no traffic.
type LoadBalancer struct {
	// Address is given in every response.
	Address string
	// Failure, if set, is sent as a provider_error in place of Address.
	Failure string

	// Requests holds the last valid request of each name.
	Requests map[string]BalancerRequest
	// Skipped holds, by key, why a request was left unanswered.
	Skipped map[string]error
}

// BalancerRequest has every field that the provider's schema allows.
type BalancerRequest struct {
	ID           string         `json:"id"`
	Name         string         `json:"name"`
	Protocol     string         `json:"protocol"`
	PortMapping  map[string]int `json:"port_mapping"`
	Public       bool           `json:"public"`
	Sticky       bool           `json:"sticky"`
	Algorithm    []string       `json:"algorithm"`
	Backends     []string       `json:"backends"`
	HealthChecks []struct {
		Protocol string `json:"protocol"`
		Port     int    `json:"port"`
		Path     string `json:"path"`
		Interval int    `json:"interval"`
		Retries  int    `json:"retries"`
	} `json:"health_checks"`
	IngressAddress *string `json:"ingress_address"`
	SentHash       *string `json:"sent_hash"`
	TLSTermination bool    `json:"tls_termination"`
	TLSCert        *string `json:"tls_cert"`
	TLSKey         *string `json:"tls_key"`
}

type balancerResponse struct {
	Address      *string  `json:"address"`
	Error        *string  `json:"error"`
	ErrorFields  juju.Bag `json:"error_fields"`
	ErrorMessage *string  `json:"error_message"`
	ReceivedHash *string  `json:"received_hash"`
}

// Charm returns the charm to deploy.
func (b *LoadBalancer) Charm() *juju.Charm {
	b.Requests, b.Skipped = map[string]BalancerRequest{}, map[string]error{}
	return balancerCharm.With(reconciling(func(h *hook) {
		if h.Unit.IsLeader() {
			for _, id := range h.relations("lb-consumers") {
				b.serve(h, id)
			}
		}
	}))
}

func (b *LoadBalancer) serve(h *hook, id hooktool.RelationID) {
	consumer, err := h.tools.RemoteApplication(id)
	h.must(err)
	bag, err := h.tools.AppBag(id, consumer)
	h.must(err)
	answers := juju.Bag{"version": "1"}
	for key, text := range bag {
		name, isRequest := strings.CutPrefix(key, "request_")
		if !isRequest || bag["version"] == "" {
			continue
		}
		request, err := parseBalancerRequest(text)
		if err != nil {
			b.Skipped[key] = err
			continue
		}
		b.Requests[name] = request
		response := balancerResponse{Address: &b.Address, ErrorFields: juju.Bag{}, ReceivedHash: request.SentHash}
		if b.Failure != "" {
			response.Address, response.Error, response.ErrorMessage = nil, new("provider_error"), &b.Failure
		}
		answers["response_"+name] = encode(response)
	}
	_, err = h.tools.UpdateAppBag(id, answers)
	h.must(err)
}

func parseBalancerRequest(text string) (BalancerRequest, error) {
	var request BalancerRequest
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return BalancerRequest{}, err
	}
	var members map[string]json.RawMessage
	if err := decode("the request", text, &members); err != nil {
		return BalancerRequest{}, err
	}
	isNull := func(list string) bool { return string(members[list]) == "null" }
	if slices.ContainsFunc([]string{"algorithm", "backends", "health_checks"}, isNull) {
		return BalancerRequest{}, errors.New("a list is null")
	}
	if request.ID == "" || request.Name == "" || request.Protocol == "" || request.PortMapping == nil {
		return BalancerRequest{}, errors.New("id, name, protocol and port_mapping are required")
	}
	return request, nil
}
