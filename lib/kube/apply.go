package kube

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/juju/errors"
)

// Outcome is what Apply did, in kubectl's words.
type Outcome string

// The outcomes of Apply.
const (
	Created    Outcome = "created"
	Configured Outcome = "configured"
	Unchanged  Outcome = "unchanged"
)

// Apply applies an operator's object of any kind, as kubectl apply
// --server-side --force-conflicts does. The namespace defaults to "default".
func (c *Client) Apply(ctx context.Context, object Object) (Outcome, error) {
	outcome, err := c.apply(ctx, object)
	return outcome, errors.Annotatef(err, "cannot apply %s", object)
}

func (c *Client) apply(ctx context.Context, object Object) (Outcome, error) {
	collection, err := c.discover(ctx, object)
	if err != nil {
		return "", err
	}
	path := collection + "/" + url.PathEscape(object.Name)
	var before, after Object
	if err := c.get(ctx, path, &before); err != nil && !errors.Is(err, errors.NotFound) {
		return "", err
	}
	const options = "?fieldManager=apply-manifest&force=true&fieldValidation=Strict"
	switch err := c.send(ctx, http.MethodPatch, path+options, typeApplyPatch, object, &after); {
	case err != nil:
		return "", err
	case before.UID != after.UID:
		return Created, nil
	case before.ResourceVersion != after.ResourceVersion:
		return Configured, nil
	}
	return Unchanged, nil
}

// discover asks the API server where objects of this kind live. An unknown kind
// is an errors.NotSupported.
func (c *Client) discover(ctx context.Context, object Object) (collection string, err error) {
	var api struct {
		Resources []struct {
			Name       string `json:"name"`
			Kind       string `json:"kind"`
			Namespaced bool   `json:"namespaced"`
		} `json:"resources"`
	}
	if err := c.get(ctx, object.apiPath(), &api); err != nil && !errors.Is(err, errors.NotFound) {
		return "", err
	}
	for _, resource := range api.Resources {
		if resource.Kind != object.Kind || strings.Contains(resource.Name, "/") {
			continue
		}
		if resource.Namespaced {
			return object.collectionPath(resource.Name, cmp.Or(object.Namespace, "default")), nil
		}
		return object.collectionPath(resource.Name, ""), nil
	}
	return "", errors.WithType(errors.Errorf("the cluster has no kind %s in %s", object.Kind, object.APIVersion), errors.NotSupported)
}
