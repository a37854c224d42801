package kube

import (
	"context"
	"net/url"

	"github.com/juju/errors"
)

// Deployments returns the Deployments of a namespace that match a label selector.
func (c *Client) Deployments(ctx context.Context, namespace, selector string) ([]Object, error) {
	found, err := list[Object](ctx, c, "/apis/apps/v1/namespaces/"+url.PathEscape(namespace)+"/deployments", url.Values{"labelSelector": {selector}})
	for i := range found {
		found[i].APIVersion, found[i].Kind = Deployments.APIVersion, Deployments.Name // A list's items leave them out.
	}
	return found, errors.Annotatef(err, "cannot list the Deployments in %s", namespace)
}

// Available reports whether a Deployment has a pod that serves.
func Available(deployment Object) bool {
	var d struct {
		Status struct{ AvailableReplicas int }
	}
	return deployment.Decode(&d) == nil && d.Status.AvailableReplicas > 0
}
