package kube

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/juju/errors"
)

const (
	rbacGroup    = "rbac.authorization.k8s.io"
	rolesPath    = "/apis/" + rbacGroup + "/v1/clusterroles"
	bindingsPath = "/apis/" + rbacGroup + "/v1/clusterrolebindings"

	componentLabel = "app.kubernetes.io/component"
	poolComponent  = "pool-clients"
)

// PoolRole gives a ClusterRole to the group of one application's client tokens.
type PoolRole struct {
	Application, Group, Role string
}

type binding struct {
	Meta     `json:"metadata"`
	RoleRef  reference   `json:"roleRef"`
	Subjects []reference `json:"subjects"`
}

type reference struct {
	APIGroup string `json:"apiGroup"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

func (r PoolRole) binding() binding {
	return binding{
		Meta: Meta{
			Name:   ObjectName("clients", r.Application),
			Labels: map[string]string{managedByLabel: fieldManager, componentLabel: poolComponent},
		},
		RoleRef:  reference{APIGroup: rbacGroup, Kind: "ClusterRole", Name: r.Role},
		Subjects: []reference{{APIGroup: rbacGroup, Kind: "Group", Name: r.Group}},
	}
}

// SetPoolRoles leaves exactly one ClusterRoleBinding for each role, and deletes
// those of earlier roles. When nothing differs it makes one request. A binding
// that cannot be written does not hold up the others, and the first such
// failure is returned.
func (c *Client) SetPoolRoles(ctx context.Context, roles []PoolRole) error {
	selector := managedByLabel + "=" + fieldManager + "," + componentLabel + "=" + poolComponent
	bindings, err := list[binding](ctx, c, bindingsPath, url.Values{"labelSelector": {selector}})
	if err != nil {
		return errors.Annotate(err, "cannot list the pools' ClusterRoleBindings")
	}
	left := map[string]binding{}
	for _, b := range bindings {
		left[b.Name] = b
	}
	var failures []error
	for _, role := range roles {
		want := role.binding()
		err := c.bind(ctx, want, left[want.Name])
		failures = append(failures, errors.Annotatef(err, "cannot bind %s to %s", role.Group, role.Role))
		delete(left, want.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		err := c.remove(ctx, bindingsPath+"/"+url.PathEscape(name), nil)
		failures = append(failures, errors.Annotatef(err, "cannot delete ClusterRoleBinding %s", name))
	}
	return cmp.Or(failures...)
}

func (c *Client) bind(ctx context.Context, want, live binding) error {
	switch {
	case live.Name == "":
		// One that has lost its labels is not listed, but is still in the way.
		if err := c.create(ctx, bindingsPath, want); !errors.Is(err, errors.AlreadyExists) {
			return err
		}
	case live.RoleRef == want.RoleRef && slices.Equal(live.Subjects, want.Subjects):
		return nil
	}
	return c.recreate(ctx, bindingsPath, want.Name, want)
}

// HasClusterRole reports whether a ClusterRole exists.
func (c *Client) HasClusterRole(ctx context.Context, name string) (bool, error) {
	err := c.get(ctx, rolesPath+"/"+url.PathEscape(name), nil)
	if errors.Is(err, errors.NotFound) {
		return false, nil
	}
	return err == nil, errors.Annotatef(err, "cannot read ClusterRole %s", name)
}
