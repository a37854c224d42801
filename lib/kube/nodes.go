package kube

import (
	"context"
	"net/url"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/label"
)

const nodesPath = "/api/v1/nodes"

// Node is the part of a Node that Muster uses.
type Node struct {
	Meta   `json:"metadata"`
	Spec   NodeSpec   `json:"spec"`
	Status NodeStatus `json:"status,omitzero"`
}

// NodeSpec holds a Node's taints.
type NodeSpec struct {
	Taints []Taint `json:"taints"`
}

// Taint is a taint on a Node. It keeps TimeAdded, so that rewriting the list
// leaves others' taints as they were.
type Taint struct {
	label.Taint
	TimeAdded string `json:"timeAdded,omitempty"`
}

// NodeStatus holds a Node's conditions.
type NodeStatus struct {
	Conditions []Condition `json:"conditions"`
}

// Condition is one aspect of a Node's health.
type Condition struct {
	Type   string `json:"type" protobuf:"bytes,1,opt,name=type,proto3"`
	Status string `json:"status" protobuf:"bytes,2,opt,name=status,proto3"`
}

// Ready reports whether the Node's Ready condition is true.
func (n Node) Ready() bool {
	return slices.Contains(n.Status.Conditions, Condition{Type: "Ready", Status: "True"})
}

// Nodes returns every Node, sorted by name.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	return c.listNodes(ctx, typeProtobuf)
}

// NodesMetadata is Nodes without their Spec and Status, which spares the
// API server from sending most of each. Do not edit the taints of such a Node.
func (c *Client) NodesMetadata(ctx context.Context) ([]Node, error) {
	return c.listNodes(ctx, typeProtobufMetadata)
}

func (c *Client) listNodes(ctx context.Context, form string) ([]Node, error) {
	var nodes []Node
	err := eachPage(nodesPath, url.Values{}, func(path string) (string, error) {
		answer := nodesAnswer{form: form}
		if err := c.get(ctx, path, &answer); err != nil {
			return "", err
		}
		if answer.Page == nil || answer.Page.Meta == nil {
			return "", errors.New("the answer is no list")
		}
		for _, item := range answer.Page.Items {
			nodes = append(nodes, item.node())
		}
		return answer.Page.Meta.Continue, nil
	})
	if err != nil {
		return nil, errors.Annotate(err, "cannot list Nodes")
	}
	return nodes, nil
}

// Node returns one Node, or an errors.NotFound.
func (c *Client) Node(ctx context.Context, name string) (Node, error) {
	var node Node
	err := c.get(ctx, nodesPath+"/"+url.PathEscape(name), &node)
	return node, errors.Annotatef(err, "cannot read Node %s", name)
}

// EditNode gives a Node the labels, annotations and taints that edit returns.
// It writes nothing when they are the same. When the Node has changed since it
// was read, it reads and edits it again. Edit must not modify its argument.
func (c *Client) EditNode(ctx context.Context, node Node, edit func(Node) Node) error {
	const attempts = 4
	name := node.Name
	err := c.patchNode(ctx, node, edit(node))
	for attempt := 1; errors.Is(err, Conflict) && attempt < attempts; attempt++ {
		if node, err = c.Node(ctx, name); err == nil {
			err = c.patchNode(ctx, node, edit(node))
		}
	}
	if errors.Is(err, errors.NotFound) {
		return nil
	}
	return errors.Annotatef(err, "cannot update Node %s", name)
}

func (c *Client) patchNode(ctx context.Context, from, to Node) error {
	var patch struct {
		Metadata struct {
			// A merge patch replaces the taints whole, so it must fail on a newer Node.
			ResourceVersion string             `json:"resourceVersion"`
			Labels          map[string]*string `json:"labels,omitempty"`
			Annotations     map[string]*string `json:"annotations,omitempty"`
		} `json:"metadata"`
		Spec *NodeSpec `json:"spec,omitempty"`
	}
	patch.Metadata.ResourceVersion = from.ResourceVersion
	patch.Metadata.Labels = Changes(from.Labels, to.Labels)
	patch.Metadata.Annotations = Changes(from.Annotations, to.Annotations)
	if !slices.Equal(from.Spec.Taints, to.Spec.Taints) {
		patch.Spec = &to.Spec
	}
	if len(patch.Metadata.Labels)+len(patch.Metadata.Annotations) == 0 && patch.Spec == nil {
		return nil
	}
	return c.patch(ctx, nodesPath+"/"+url.PathEscape(from.Name), patch)
}

// Changes returns the new value of each key that differs between two sets of
// labels or annotations. A key that is gone has the value nil.
func Changes(from, to map[string]string) map[string]*string {
	changes := map[string]*string{}
	for key := range from {
		if _, kept := to[key]; !kept {
			changes[key] = nil
		}
	}
	for key, value := range to {
		if old, had := from[key]; !had || old != value {
			changes[key] = &value
		}
	}
	return changes
}

// DeleteNode deletes a Node as it was read. It fails with Conflict when the
// Node has changed since, as when it has become Ready again.
func (c *Client) DeleteNode(ctx context.Context, node Node) error {
	options := struct {
		Preconditions Meta `json:"preconditions"`
	}{Meta{UID: node.UID, ResourceVersion: node.ResourceVersion}}
	return errors.Annotatef(c.remove(ctx, nodesPath+"/"+url.PathEscape(node.Name), options), "cannot delete Node %s", node.Name)
}
