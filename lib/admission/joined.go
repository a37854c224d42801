package admission

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"reflect"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/registrar"
	"github.com/muster-charm/muster/lib/token"
)

// JoinedHandler answers the AdmissionReviews of machines that Juju does not
// manage: of their claims, and of the addresses on their Nodes.
func JoinedHandler(r *registrar.Registrar) http.Handler {
	return serve(func(asked request) response {
		decide := decideClaim
		if asked.Resource.Resource == "nodes" {
			decide = decideAddresses
		}
		answer, err := decide(asked, r)
		if _, final := errors.AsType[claim.Refusal](err); final {
			return refuse(http.StatusForbidden, err)
		} else if err != nil {
			return refuse(http.StatusServiceUnavailable, err)
		}
		return answer
	})
}

func decideAddresses(asked request, r *registrar.Registrar) (response, error) {
	var old, next registrar.NodeObject
	if err := decodeBoth(asked, &old, &next); err != nil {
		return response{}, malformed(r, "cannot read the Node")
	}
	return response{Allowed: true}, r.CheckNode(old, next)
}

// extras is the metadata with which a machine could keep its claim from being
// deleted, have it deleted, or fill etcd.
type extras struct {
	Metadata struct {
		Labels, Annotations map[string]string
		Finalizers          []string
		OwnerReferences     []struct{ UID string }
	}
}

func decideClaim(asked request, r *registrar.Registrar) (answer response, err error) {
	var old, next claim.Claim
	var oldExtras, nextExtras extras
	if cmp.Or(decodeBoth(asked, &old, &next), decodeBoth(asked, &oldExtras, &nextExtras)) != nil || !reflect.DeepEqual(oldExtras, nextExtras) {
		return answer, malformed(r, "a claim has a name and a spec, and nothing else: join with `muster join`")
	}
	var status claim.Status
	if bearer := token.Bearer(asked.UserInfo.Extra); asked.Operation == "CREATE" {
		status, err = r.Join(bearer, next)
	} else {
		status, err = r.CheckIn(bearer, old, next.Spec)
	}
	operations := []operation{{"add", "/status", status}}
	// They would double the claim's size, and their caller can fill them.
	if bytes.Contains(asked.Object, []byte(`"managedFields":[`)) {
		operations = append(operations, operation{Op: "remove", Path: "/metadata/managedFields"})
	}
	return patched(operations...), err
}

func malformed(r *registrar.Registrar, text string) error {
	err := claim.Refuse(claim.Malformed, "%s", text)
	r.Count(err)
	return err
}

// decodeBoth leaves old as it is when the object is new.
func decodeBoth[T any](asked request, old, next *T) error {
	var err error
	if len(asked.OldObject) > 0 {
		err = json.Unmarshal(asked.OldObject, old)
	}
	return cmp.Or(err, json.Unmarshal(asked.Object, next))
}
