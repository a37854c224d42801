package clients

import (
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/kube"
)

// certificateRole is in templates/manifests/rbac.yaml.
const certificateRole = "muster:ingress-certificate"

func rule(group, resources, verbs string, names ...string) kube.Rule {
	return kube.Rule{Groups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs), Names: names}
}

func (t Target) rule(verbs string) kube.Rule { return rule(t.Group, t.Resource, verbs, t.Name) }

// Objects returns what gives the pool its rights. Without admission, a Tailored
// role only reads.
func (r Rights) Objects(admission bool) []kube.Object {
	if !r.Tailored() {
		return []kube.Object{kube.Binding("", r.PlainBinding(), r.group(), r.Role)}
	}
	rules := r.reads()
	if admission {
		rules = append(rules, r.writes()...)
	}
	// With a name of its own, it can be made before the other binding goes.
	return []kube.Object{kube.ClusterRole(r.Role, rules), kube.Binding("", kube.ObjectName("node", r.Application), r.group(), r.Role)}
}

// PlainBinding names the pool's ClusterRoleBinding to a role that is not Tailored.
func (r Rights) PlainBinding() string { return kube.ObjectName("clients", r.Application) }

// reads never pass admission, and a ClusterRole holds in every namespace. So
// they leave out Secrets. kubectl delete watches an object until it has gone.
func (r Rights) reads() []kube.Rule {
	rules := []kube.Rule{rule("", "nodes", "get")}
	objects := ingressObjects(r.Name)
	if r.Calico {
		objects = append(objects, calicoObjects...)
	}
	for _, o := range objects {
		if o.Resource != "secrets" {
			rules = append(rules, o.rule("get list watch"))
		}
	}
	return rules
}

func (r Rights) writes() []kube.Rule {
	// The first rule is what has the API server send the others' writes to admission.
	rules := []kube.Rule{rule("muster.juju.is", "stockobjects", "write"), rule("", "nodes", "patch")}
	for _, o := range ingressObjects(r.Name) {
		// A worker that was refused its ingress still has to delete it.
		rules = append(rules, o.rule("delete"))
		if !r.Ingress {
			continue
		}
		rules = append(rules, rule(o.Group, o.Resource, "create"))
		if o.Resource != "secrets" {
			rules = append(rules, o.rule("patch"))
		}
		if o.widest != nil {
			rules = append(rules, rule(o.Group, o.Resource, "escalate"), o.rule("bind"))
		}
	}
	if r.Calico {
		for _, o := range calicoObjects {
			rules = append(rules, o.rule("patch"))
		}
	}
	return slices.CompactFunc(rules, func(a, b kube.Rule) bool {
		return slices.Equal(slices.Concat(a.Resources, a.Verbs, a.Names), slices.Concat(b.Resources, b.Verbs, b.Names))
	})
}

// IngressNamespace is where the pool's ingress runs.
func (r Rights) IngressNamespace() string { return ingressNamespacePrefix + r.Name }

// IngressBinding is what lets the pool's ingress list Secrets.
func (r Rights) IngressBinding() kube.Object {
	return kube.ClusterRoleBindings.Object("", ingressBindingPrefix+r.Name)
}

// CertificateBinding lets the pool read and change its ingress's default
// certificate. It can be made only once the worker has made IngressNamespace.
func (r Rights) CertificateBinding() kube.Object {
	return kube.Binding(r.IngressNamespace(), kube.ObjectName("certificate", r.Application), r.group(), certificateRole)
}
