package admission

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/clients"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/label"
	"github.com/muster-charm/muster/lib/nodes"
	"github.com/muster-charm/muster/lib/pools"
)

// serviceAccountsGroup marks the one caller that is no unit: calico's node
// agent, which the registration sends here only when it overreaches.
const serviceAccountsGroup = "system:serviceaccounts"

// caller is a unit's kubelet or client, and the rules that bind it.
type caller struct {
	kubelet bool
	// name is what its application calls itself, or "" if that is not known.
	name  string
	own   nodes.Assignment
	rules pools.Rules
}

func decide(r request, rules pools.Rules, nodeOf func(string) (string, bool)) response {
	c, isUnit := identify(r, rules)
	switch {
	case !isUnit && slices.Contains(r.UserInfo.Groups, serviceAccountsGroup):
		return refuse(http.StatusForbidden, errors.New("cannot change more than the status of the pod's own Node: every worker can get this account's token"))
	case !isUnit:
		return response{Allowed: true}
	case r.Resource.Resource == "nodes":
		return c.decideNode(r, nodeOf)
	}
	return c.decideObject(r)
}

func identify(r request, rules pools.Rules) (caller, bool) {
	for _, prefix := range []string{identity.ClientGroupPrefix, identity.NodeGroupPrefix} {
		for _, group := range r.UserInfo.Groups {
			if application, ok := strings.CutPrefix(group, prefix); ok {
				own := nodes.Plan{Rules: rules}.For(r.UserInfo.UID, application)
				return caller{kubelet: prefix == identity.NodeGroupPrefix, name: rules.For(application).Name, own: own, rules: rules}, true
			}
		}
	}
	return caller{}, false
}

// curable is a refusal that a setting of a pools rule would lift.
type curable struct {
	error
	setting string
}

// refuse leaves the cure in the API server's audit log, where a hook finds it.
func (c caller) refuse(cause error) response {
	answer := refuse(http.StatusForbidden, errors.Annotate(cause, c.own.Unit))
	if cure, ok := errors.AsType[curable](cause); ok {
		answer.AuditAnnotations = map[string]string{clients.CureAnnotation: cure.setting}
	}
	return answer
}

func (c caller) decideNode(r request, nodeOf func(string) (string, bool)) response {
	from, errFrom := nodeIn(r.OldObject)
	to, errTo := nodeIn(r.Object)
	err := cmp.Or(errFrom, errTo)
	// NodeRestriction has already held a kubelet to its own Node.
	if err == nil && c.kubelet && r.Operation == "CREATE" {
		return c.register(to)
	}
	if err == nil && !c.kubelet {
		err = c.checkTarget(r.Operation, from.Name, nodeOf)
	}
	if err == nil && r.Operation == "UPDATE" {
		err = c.checkUpdate(from, to)
	}
	if err != nil {
		return c.refuse(err)
	}
	return response{Allowed: true}
}

// nodeIn reads a Node. One that is absent gives the zero value.
func nodeIn(object json.RawMessage) (node kube.Node, err error) {
	if len(object) > 0 {
		err = json.Unmarshal(object, &node)
	}
	return node, errors.Annotate(err, "cannot read the Node")
}

// checkTarget holds a client to the Node of its own unit.
func (c caller) checkTarget(operation, node string, nodeOf func(string) (string, bool)) error {
	own, ok := nodeOf(c.own.Unit)
	switch {
	case operation == "CREATE":
		return errors.New("cannot create a Node: only a kubelet registers one")
	case !ok:
		return errors.Errorf("cannot change Node %s: the unit has no Node", node)
	case node != own:
		return errors.Errorf("cannot change Node %s: the unit's own Node is %s", node, own)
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
			return curable{errors.Errorf("cannot change label %s: set it in the control plane's pools option", key), c.labelCure(key, labels[key])}
		}
	}
	return nil
}

func (c caller) labelCure(key string, value *string) string {
	switch {
	case value == nil || label.Check(key, *value) != nil || key == pools.ApplicationLabel:
	case key != pools.StockLabel:
		return fmt.Sprintf("labels: {%s: %q}", key, *value)
	case c.name == "" && pools.CheckName(*value) == nil:
		return clients.NameCure + *value
	}
	return clients.LastResort
}

// maySet reports whether the caller may give a label a value, or remove it
// when value is nil.
func (c caller) maySet(key string, value *string, assigned map[string]string) bool {
	if want, ok := assigned[key]; ok {
		return value != nil && *value == want
	}
	return !isTrusted(key) && (value == nil || !c.isAnotherPools(key, *value))
}

// isAnotherPools reports whether a label names another application, or a rule
// gives it out, but not to the caller.
func (c caller) isAnotherPools(key, value string) bool {
	if own, ok := c.own.Labels[key]; ok && own == value {
		return false
	}
	if key == pools.StockLabel {
		return value != c.name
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
