package clients

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/kube"
)

// Write is a change that a client with a Tailored role asks for. Old is null
// for a create, and New for a delete.
type Write struct {
	Target
	Old, New json.RawMessage
}

// bookkeeping is what the API server changes in the course of any write.
const bookkeeping = `metadata (managedFields|generation|resourceVersion|annotations deprecated\.daemonset\.template\.generation)`

// Check returns nil if the stock charms would make a write on a worker of the
// application that calls itself name. An errors.NotFound says to answer so.
func Check(name string, w Write) error {
	w.Target = w.tidy()
	old, err := leavesOf(w.Old)
	if err != nil {
		return err
	}
	next, err := leavesOf(w.New)
	if err != nil {
		return err
	}
	if o, found := find(calicoObjects, w.Target); found {
		return o.checkRepeat(old, next)
	}
	o, found := find(ingressObjects(name), w.Target)
	switch {
	case !found:
		return errors.Errorf("cannot write %s: it is no part of this pool's ingress", w.Target)
	case len(next) > 0:
		if err := o.checkChange(name, old, next); err != nil {
			return err
		}
		return o.checkRules(w.New)
	case o.Target == ingressClass && !old.has(leaf("metadata labels "+ingressLabel(name), "true")):
		// A worker takes that for done, and the other pool keeps its ingress.
		return errors.NewNotFound(nil, "the IngressClass is another pool's")
	}
	return nil
}

func find(objects []stockObject, target Target) (stockObject, bool) {
	i := slices.IndexFunc(objects, func(o stockObject) bool { return o.Target == target })
	if i < 0 {
		return stockObject{}, false
	}
	return objects[i], true
}

func (o stockObject) checkRepeat(old, next leaves) error {
	changed := slices.Concat(next.without(old), old.without(next)).outside(append([]string{bookkeeping}, o.open...)...)
	if len(changed) > 0 {
		return errors.Errorf("cannot change %s of %s: calico's unit on the control plane has to make that change first", fieldOf(changed[0]), o.Target)
	}
	return nil
}

// checkChange lets what an administrator has added to the object stay.
func (o stockObject) checkChange(name string, old, next leaves) error {
	if set := next.without(old).outside(slices.Concat([]string{bookkeeping}, ingressMetadata(name), o.open)...); len(set) > 0 {
		return errors.Errorf("cannot set %s of %s: a stock worker's ingress has no such value", fieldOf(set[0]), o.Target)
	}
	for _, gone := range old.without(next) {
		if strings.HasPrefix(gone, "metadata finalizers ") || strings.HasPrefix(gone, "metadata ownerReferences ") {
			return errors.Errorf("cannot remove %s of %s: someone else has set it", fieldOf(gone), o.Target)
		}
	}
	if missing := leaves(o.needed).without(next); len(missing) > 0 {
		return errors.Errorf("cannot write %s: it needs %s", o.Target, missing[0])
	}
	return nil
}

func (o stockObject) checkRules(role json.RawMessage) error {
	var asked struct {
		Rules []struct {
			kube.Rule
			URLs []string `json:"nonResourceURLs"`
		} `json:"rules"`
	}
	if err := json.Unmarshal(role, &asked); err != nil {
		return errors.Annotate(err, "cannot read the object")
	}
	for _, r := range asked.Rules {
		if len(r.URLs) > 0 {
			return errors.Errorf("cannot grant URL %s in %s: ingress-nginx does not need it", r.URLs[0], o.Target)
		}
		if err := o.checkRule(r.Rule); err != nil {
			return err
		}
	}
	return nil
}

func (o stockObject) checkRule(r kube.Rule) error {
	// Without repeats, a long rule soon comes to something that is not granted.
	distinct := func(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
	groups, resources, verbs := distinct(r.Groups), distinct(r.Resources), distinct(r.Verbs)
	for _, group := range groups {
		for _, resource := range resources {
			for _, verb := range verbs {
				if !slices.ContainsFunc(o.widest, func(g kube.Rule) bool {
					return slices.Contains(g.Groups, group) && slices.Contains(g.Resources, resource) && slices.Contains(g.Verbs, verb)
				}) {
					return errors.Errorf("cannot grant %s on %s in %s: ingress-nginx does not need it", verb, resource, o.Target)
				}
			}
		}
	}
	return nil
}

// tidy undoes the API server's habit of putting a namespace in itself.
func (t Target) tidy() Target {
	if t.Resource == "namespaces" {
		t.Namespace = ""
	}
	return t
}

// String names the object for people, such as daemonsets kube-system/calico-node.
func (t Target) String() string {
	return strings.TrimSpace(t.Resource + " " + strings.Trim(t.Namespace+"/"+t.Name, "/"))
}
