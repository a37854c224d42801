package kube

import (
	"context"
	"net/url"

	"github.com/juju/errors"
)

// RBACGroup is the API group of roles and bindings.
const RBACGroup = "rbac.authorization.k8s.io"

// The kinds of RBACGroup.
var (
	Roles               = Kind{RBACGroup + "/v1", "Role"}
	RoleBindings        = Kind{RBACGroup + "/v1", "RoleBinding"}
	ClusterRoles        = Kind{RBACGroup + "/v1", "ClusterRole"}
	ClusterRoleBindings = Kind{RBACGroup + "/v1", "ClusterRoleBinding"}
)

// Rule is one rule of a role.
type Rule struct {
	Groups    []string `json:"apiGroups"`
	Resources []string `json:"resources"`
	Names     []string `json:"resourceNames,omitempty"`
	Verbs     []string `json:"verbs"`
}

type reference struct {
	APIGroup string `json:"apiGroup"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

type binding struct {
	header
	RoleRef  reference   `json:"roleRef"`
	Subjects []reference `json:"subjects"`
}

// ClusterRole returns a ClusterRole with at least one rule.
func ClusterRole(name string, rules []Rule) Object {
	return objectOf(struct {
		header
		Rules []Rule `json:"rules"`
	}{ClusterRoles.named("", name), rules})
}

// Binding gives a ClusterRole to a group: in one namespace, or with none, everywhere.
func Binding(namespace, name, group, role string) Object {
	kind := RoleBindings
	if namespace == "" {
		kind = ClusterRoleBindings
	}
	return objectOf(binding{
		header:   kind.named(namespace, name),
		RoleRef:  reference{RBACGroup, ClusterRoles.Name, role},
		Subjects: []reference{{RBACGroup, "Group", group}},
	})
}

// roleOf returns the role of a binding, and the zero value for any other object.
func roleOf(o Object) reference {
	var b struct{ RoleRef reference }
	_ = o.Decode(&b) // Only a binding's matters, and that has this shape.
	return b.RoleRef
}

// HasClusterRole reports whether a ClusterRole exists.
func (c *Client) HasClusterRole(ctx context.Context, name string) (bool, error) {
	err := c.get(ctx, "/apis/"+RBACGroup+"/v1/clusterroles/"+url.PathEscape(name), nil)
	if errors.Is(err, errors.NotFound) {
		return false, nil
	}
	return err == nil, errors.Annotatef(err, "cannot read ClusterRole %s", name)
}
