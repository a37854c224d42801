package kube

import (
	"context"
	"net/url"
	"slices"

	"github.com/juju/errors"
)

// Pod is as much of a pod as says whether it works.
type Pod struct {
	Meta   `json:"metadata"`
	Status struct {
		Phase, Reason     string
		ContainerStatuses []containerStatus
	}
}

type containerStatus struct{ Ready bool }

// Ailing reports whether a pod should be ready and is not. An evicted one has
// been replaced, and is only kept to be looked at.
func (p Pod) Ailing() bool {
	switch p.Status.Phase {
	case "Succeeded":
		return false
	case "Running":
		return slices.Contains(p.Status.ContainerStatuses, containerStatus{Ready: false})
	}
	return p.Status.Reason != "Evicted"
}

// Pods returns every pod in a namespace, sorted by name.
func (c *Client) Pods(ctx context.Context, namespace string) ([]Pod, error) {
	pods, err := list[Pod](ctx, c, namespacePath(namespace)+"/pods", url.Values{})
	return pods, errors.Annotatef(err, "cannot list the pods in %s", namespace)
}
