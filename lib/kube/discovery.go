package kube

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/juju/errors"
)

// Kind is a kind of object, in one version of its API group.
type Kind struct{ APIVersion, Name string }

// Kinds that Muster reads or ships.
var (
	Namespaces      = Kind{"v1", "Namespace"}
	ConfigMaps      = Kind{"v1", "ConfigMap"}
	Secrets         = Kind{"v1", "Secret"}
	Services        = Kind{"v1", "Service"}
	ServiceAccounts = Kind{"v1", "ServiceAccount"}
	Deployments     = Kind{"apps/v1", "Deployment"}
)

func (o Object) kind() Kind { return Kind{o.APIVersion, o.Kind} }

// resource is where the API server keeps the objects of one kind.
type resource struct {
	root       string
	Name       string `json:"name"`
	Kind       string `json:"kind"`
	Namespaced bool   `json:"namespaced"`
}

// everywhere is the path of the collection in all namespaces.
func (r resource) everywhere() string { return r.root + "/" + r.Name }

// pathOf puts an object that needs a namespace, and names none, in "default".
func (r resource) pathOf(m Meta) string {
	path := r.root
	if r.Namespaced {
		path += "/namespaces/" + url.PathEscape(cmp.Or(m.Namespace, "default"))
	}
	return path + "/" + r.Name + "/" + url.PathEscape(m.Name)
}

// discover asks the API server about a kind's whole group, unless it has
// already told of that kind. An unknown kind is an errors.NotSupported.
func (c *Client) discover(ctx context.Context, kind Kind) (resource, error) {
	if found, known := c.resources[kind]; known {
		return found, nil
	}
	root := "/api/" + url.PathEscape(kind.APIVersion)
	if group, version, ok := strings.Cut(kind.APIVersion, "/"); ok {
		root = "/apis/" + url.PathEscape(group) + "/" + url.PathEscape(version)
	}
	var api struct {
		Resources []resource `json:"resources"`
	}
	if err := c.get(ctx, root, &api); err != nil && !errors.Is(err, errors.NotFound) {
		return resource{}, err
	}
	for _, r := range api.Resources {
		if isSubresource := strings.Contains(r.Name, "/"); !isSubresource {
			r.root = root
			c.resources[Kind{kind.APIVersion, r.Kind}] = r
		}
	}
	if found, known := c.resources[kind]; known {
		return found, nil
	}
	return resource{}, errors.WithType(errors.Errorf("the cluster has no kind %s in %s", kind.Name, kind.APIVersion), errors.NotSupported)
}

// locate returns the path of an object.
func (c *Client) locate(ctx context.Context, object Object) (string, error) {
	r, err := c.discover(ctx, object.kind())
	return r.pathOf(object.Meta), err
}

// Live returns an object as the cluster has it, or else the zero Object.
func (c *Client) Live(ctx context.Context, object Object) (Object, error) {
	live, err := c.live(ctx, object)
	return live, errors.Annotatef(err, "cannot read %s", object)
}

func (c *Client) live(ctx context.Context, object Object) (live Object, err error) {
	path, err := c.locate(ctx, object)
	if err == nil {
		err = c.get(ctx, path, &live)
	}
	if errors.Is(err, errors.NotFound) {
		return Object{}, nil
	}
	return live, err
}
