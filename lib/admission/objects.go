package admission

import (
	"net/http"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/clients"
)

// decideObject holds a worker to the writes of the stock charms.
func (c caller) decideObject(r request) response {
	target := clients.Target{Group: r.Resource.Group, Resource: r.Resource.Resource, Namespace: r.Namespace, Name: r.Name}
	switch err := clients.Check(c.name, clients.Write{Target: target, Old: r.OldObject, New: r.Object}); {
	case errors.Is(err, errors.NotFound):
		return response{Status: &status{Code: http.StatusNotFound, Reason: "NotFound", Message: err.Error()}}
	case err != nil:
		return c.refuse(curable{err, clients.LastResort})
	}
	return response{Allowed: true}
}
