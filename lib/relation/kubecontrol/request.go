// Package kubecontrol reads and writes the kube-control interface, on which
// workers ask for credentials and learn how to reach the cluster.
package kubecontrol

import (
	"encoding/json"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
)

// Endpoint is the control plane's name for its side of the relation.
const Endpoint = "kube-control"

// Request is what one related unit asks for. Nothing in it has been vetted.
type Request struct {
	User  string
	Group string
	// Schemas lists the forms of creds that the unit reads. It is nil when the
	// unit's library predates schemas.
	Schemas []int
}

// ParseRequest reads a requirer unit's databag. A unit has asked once it has
// named both a user and a group.
func ParseRequest(bag hooktool.Bag) (request Request, asked bool, err error) {
	request = Request{User: bag["kubelet_user"], Group: bag["auth_group"]}
	if request.User == "" || request.Group == "" {
		return Request{}, false, nil
	}
	if text := bag["schema_vers"]; text != "" && json.Unmarshal([]byte(text), &request.Schemas) != nil {
		return Request{}, true, errors.NewNotValid(nil, "cannot read schema_vers: want a JSON list of numbers, such as [0, 1]")
	}
	return request, true, nil
}
