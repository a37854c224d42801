package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/token"
)

// JoinSettings returns what the leader tells joined nodes of the cluster.
func (c *Client) JoinSettings(ctx context.Context) (settings claim.Settings, err error) {
	var configMap struct {
		Data map[string]string `json:"data"`
	}
	if err := c.get(ctx, claim.SettingsPath, &configMap); err != nil {
		return settings, err
	}
	err = json.Unmarshal([]byte(configMap.Data[claim.SettingsKey]), &settings)
	return settings, errors.Annotatef(err, "cannot read ConfigMap %s/%s", claim.SettingsNamespace, claim.SettingsName)
}

// AskForName creates a node's claim, with a join token.
func (c *Client) AskForName(ctx context.Context, node string, spec claim.Spec) error {
	return c.create(ctx, claim.Collection, claim.New(node, spec))
}

// CheckIn sends a node's spec with its kubelet token, and returns the daemons' word on it.
func (c *Client) CheckIn(ctx context.Context, node string, spec claim.Spec) (claim.Status, error) {
	var answer claim.Claim
	err := c.send(ctx, http.MethodPatch, claim.Path(node), typeMergePatch, claim.Patch{Spec: spec}, &answer)
	return answer.Status, err
}

// NodeAddresses returns the IP addresses and DNS names in a Node's status.
func (c *Client) NodeAddresses(ctx context.Context, name string) (addresses []string, err error) {
	var node struct {
		Status struct{ Addresses []struct{ Address string } }
	}
	err = c.get(ctx, nodesPath+"/"+url.PathEscape(name), &node)
	for _, entry := range node.Status.Addresses {
		addresses = append(addresses, entry.Address)
	}
	return addresses, errors.Annotatef(err, "cannot read Node %s", name)
}

// As returns a client that logs in with another token, and shares c's connections.
func (c *Client) As(tok token.Value) *Client {
	other := c.Fork()
	other.token = tok
	return other
}

// Close drops the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }
