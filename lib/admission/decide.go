package admission

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/nodes"
	"github.com/muster-charm/muster/lib/pools"
)

// caller is a unit's kubelet or client, and the rules that bind it.
type caller struct {
	kubelet bool
	own     nodes.Assignment
	rules   pools.Rules
}

func decide(r request, rules pools.Rules, nodeOf func(string) (string, bool)) response {
	c, ok := identify(r, rules)
	if !ok {
		return response{Allowed: true}
	}
	// NodeRestriction has already held a kubelet to its own Node.
	if c.kubelet && r.Operation == "CREATE" {
		return c.register(r.Object)
	}
	var err error
	if !c.kubelet {
		err = c.checkTarget(r, nodeOf)
	}
	if err == nil && r.Operation == "UPDATE" {
		err = c.checkUpdate(r.OldObject, r.Object)
	}
	if err != nil {
		return refuse(http.StatusForbidden, errors.Annotate(err, c.own.Unit))
	}
	return response{Allowed: true}
}

func identify(r request, rules pools.Rules) (caller, bool) {
	for _, prefix := range []string{identity.ClientGroupPrefix, identity.NodeGroupPrefix} {
		for _, group := range r.UserInfo.Groups {
			if application, ok := strings.CutPrefix(group, prefix); ok {
				own := nodes.Plan{Rules: rules}.For(r.UserInfo.UID, application)
				return caller{kubelet: prefix == identity.NodeGroupPrefix, own: own, rules: rules}, true
			}
		}
	}
	return caller{}, false
}

// checkTarget holds a client to the Node of its own unit.
func (c caller) checkTarget(r request, nodeOf func(string) (string, bool)) error {
	own, ok := nodeOf(c.own.Unit)
	switch {
	case r.Operation == "CREATE":
		return errors.New("cannot create a Node: only a kubelet registers one")
	case !ok:
		return errors.Errorf("cannot change Node %s: the unit has no Node", r.OldObject.Name)
	case r.OldObject.Name != own:
		return errors.Errorf("cannot change Node %s: the unit's own Node is %s", r.OldObject.Name, own)
	}
	return nil
}

func (c caller) checkUpdate(from, to kube.Node) error {
	if !slices.Equal(from.Spec.Taints, to.Spec.Taints) {
		return errors.New("cannot change taints: set them in the control plane's pools option")
	}
	annotations := kube.Changes(from.Annotations, to.Annotations)
	for _, key := range []string{nodes.UnitAnnotation, nodes.RecordAnnotation} {
		if _, changed := annotations[key]; changed {
			return errors.Errorf("cannot change annotation %s: the control plane keeps it", key)
		}
	}
	// The record covers a rule that this unit has yet to see, and a Node that two applications share.
	assigned := c.own.Over(nodes.Recorded(from)).Labels
	labels := kube.Changes(from.Labels, to.Labels)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if !c.maySet(key, labels[key], assigned) {
			return errors.Errorf("cannot change label %s: set it in the control plane's pools option", key)
		}
	}
	return nil
}

// maySet reports whether the caller may give a label a value, or remove it
// when value is nil.
func (c caller) maySet(key string, value *string, assigned map[string]string) bool {
	if want, ok := assigned[key]; ok {
		return value != nil && *value == want
	}
	return !isTrusted(key) && (value == nil || !c.isAnotherPools(key, *value))
}

// isAnotherPools reports whether a rule gives out this label, but not to the caller.
func (c caller) isAnotherPools(key, value string) bool {
	if own, ok := c.own.Labels[key]; ok && own == value {
		return false
	}
	return slices.ContainsFunc(c.rules, func(rule pools.Rule) bool {
		given, ok := rule.Labels[key]
		return ok && given == value
	})
}

// isTrusted reports whether workloads rely on a Node being unable to give
// itself a label with this key.
func isTrusted(key string) bool {
	prefix, _, ok := strings.Cut(key, "/")
	return ok && (strings.HasSuffix("."+prefix, ".node-restriction.kubernetes.io") ||
		strings.HasSuffix("."+prefix, ".node-role.kubernetes.io")) || key == "kubernetes.io/role"
}
