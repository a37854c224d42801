package hooktool

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/juju/errors"
)

// Network is the addresses of one endpoint binding.
type Network struct {
	BindAddresses    []Interface `json:"bind-addresses"`
	IngressAddresses []string    `json:"ingress-addresses"`
	EgressSubnets    []string    `json:"egress-subnets"`
}

// Interface is a network interface of the unit's machine.
type Interface struct {
	Name      string    `json:"interface-name"`
	Addresses []Address `json:"addresses"`
}

// Address is one address of an Interface.
type Address struct {
	Value string `json:"value"`
	CIDR  string `json:"cidr"`
}

// GoalState is the controller's view of which units should exist. It shows no
// cross-model unit and no peer relation.
type GoalState struct {
	// Units holds the units of this application.
	Units map[string]GoalStatus `json:"units"`
	// Relations holds, by local endpoint, the related applications and
	// their units. Only a unit's name has a slash.
	Relations map[string]map[string]GoalStatus `json:"relations"`
}

// GoalStatus is a unit's workload status or "dying", or a relation's status.
type GoalStatus struct {
	Status string `json:"status"`
}

// IsLeader reports whether this unit leads its application. The answer is the
// same throughout a hook; the controller checks again when it commits.
func (c *Client) IsLeader() (bool, error) {
	var leader bool
	err := c.read(&leader, "is-leader")
	return leader, err
}

// Config decodes the application's options into a struct with json tags.
func (c *Client) Config(into any) error { return c.read(into, "config-get") }

// LeaderSettings returns what a leader stored with leader-set. It is empty on
// Juju 4, which has no such tool.
func (c *Client) LeaderSettings() (Bag, error) {
	var settings Bag
	err := c.read(&settings, "leader-get")
	var failure *ToolError
	if errors.As(err, &failure) && (failure.Code == CodeNoSuchTool || strings.Contains(failure.Stderr, "unknown command")) {
		return Bag{}, nil
	}
	return settings, err
}

// Network returns the addresses of an endpoint binding.
func (c *Client) Network(binding string) (Network, error) {
	var network Network
	err := c.read(&network, "network-get", binding)
	return network, err
}

// PublicAddress returns the unit's public address, which may be a host name.
func (c *Client) PublicAddress() (string, error) {
	var address string
	err := c.read(&address, "unit-get", "public-address")
	return address, err
}

// OpenPort opens a TCP port, unless it is open already.
func (c *Client) OpenPort(port int) error {
	if c.ports == nil {
		var open []string
		if err := c.read(&open, "opened-ports"); err != nil {
			return err
		}
		c.ports = map[string]bool{}
		for _, name := range open {
			c.ports[name] = true
		}
	}
	name := strconv.Itoa(port) + "/tcp"
	if c.ports[name] {
		return nil
	}
	if err := c.change("opened port "+name, "open-port", name); err != nil {
		return err
	}
	c.ports[name] = true
	return nil
}

// neverAttached matches Juju's answers for a resource that has no record, and for
// one whose record has no file. A download can fail with "not found" in other ways.
var neverAttached = regexp.MustCompile(`(resource#[-\w]+/[-\w]+|resource "[-\w]+") not found\s*$`)

// Resource fetches a file resource and returns its path, which is empty when
// none was ever attached.
func (c *Client) Resource(name string) (path string, err error) {
	out, err := c.remembered("resource-get", name)
	if failed, ok := errors.AsType[*ToolError](err); ok && neverAttached.MatchString(failed.Stderr) {
		return "", nil
	}
	return strings.TrimSpace(string(out)), err
}

// GoalState returns the controller's live view, joined or not.
func (c *Client) GoalState() (GoalState, error) {
	var goal GoalState
	err := c.read(&goal, "goal-state")
	return goal, err
}
