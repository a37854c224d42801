package juju

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
)

var (
	errNotLeader = errors.New("this unit is not the leader")

	portRange    = regexp.MustCompile(`^(icmp|\d{1,5}(-\d{1,5})?/(tcp|udp))$`)
	resultKey    = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)
	reservedKeys = []string{"stdout", "stdout-encoding", "stderr", "stderr-encoding"}
)

func isLeader(c *Context, _ *invocation) (any, error) { return c.isLeader(), nil }

func leaderGet(c *Context, in *invocation) (any, error) {
	return pick(c.Unit.Application.leaderSettings.bag, in.arg(0)), nil
}

func leaderSet(c *Context, in *invocation) (any, error) {
	update, err := pairs(in.args)
	if err != nil {
		return nil, err
	}
	if !c.isLeader() {
		return nil, errors.New("cannot write leadership settings: cannot write settings: not the leader")
	}
	c.Unit.Application.SetLeaderSettings(update)
	c.noteWrite("leader-set", c.Unit.Application.Name, sortedKeys(update)...)
	return silent, nil
}

func configGet(c *Context, in *invocation) (any, error) {
	settings := map[string]any{}
	for name, option := range c.Unit.charm.Config.Options {
		value, set := c.Unit.Application.config[name]
		if !set {
			value = option.Default
		}
		if value != nil || in.has("all") {
			settings[name] = value
		}
	}
	if key := in.arg(0); key != "" {
		return settings[key], nil
	}
	return settings, nil
}

func statusGet(c *Context, in *invocation) (any, error) {
	describe := func(status hooktool.Status) map[string]any {
		if !in.has("include-data") {
			return map[string]any{"status": status.State}
		}
		return map[string]any{"status": status.State, "message": status.Message, "status-data": struct{}{}}
	}
	if !in.has("application") {
		return describe(c.Unit.Status), nil
	}
	if !c.isLeader() {
		return nil, errors.Annotate(errNotLeader, "finding application status")
	}
	return map[string]any{"application-status": describe(c.Unit.Application.Status)}, nil
}

func statusSet(c *Context, in *invocation) (any, error) {
	status := hooktool.Status{State: hooktool.State(in.arg(0)), Message: in.arg(1)}
	if !slices.Contains([]hooktool.State{hooktool.Maintenance, hooktool.Blocked, hooktool.Waiting, hooktool.Active}, status.State) {
		return nil, usage("invalid status %q, expected one of [maintenance blocked waiting active]", status.State)
	}
	switch {
	case !in.has("application"):
		c.Unit.Status = status
	case c.isLeader():
		c.Unit.Application.Status = status
	default:
		return nil, errNotLeader
	}
	c.Record.Statuses = append(c.Record.Statuses, status)
	return silent, nil
}

func applicationVersionSet(c *Context, in *invocation) (any, error) {
	if len(in.args) == 0 {
		return nil, usage("no version specified")
	}
	c.Unit.Application.Version = in.arg(0)
	return silent, nil
}

func jujuLog(c *Context, in *invocation) (any, error) {
	if len(in.args) == 0 {
		return nil, usage("no message specified")
	}
	level := strings.ToUpper(in.flags["l"])
	if !slices.Contains([]string{"TRACE", "DEBUG", "WARNING", "ERROR"}, level) {
		level = "INFO"
	}
	c.Record.Logs = append(c.Record.Logs, Log{level, strings.Join(in.args, " ")})
	return silent, nil
}

func networkGet(c *Context, in *invocation) (any, error) {
	_, isEndpoint := c.Unit.charm.endpoint(in.arg(0))
	if _, isExtra := c.Unit.charm.Meta.ExtraBindings[in.arg(0)]; !isEndpoint && !isExtra {
		return nil, errors.Errorf("no network config found for binding %q", in.arg(0))
	}
	address := c.Unit.Address()
	return map[string]any{
		"bind-addresses": []map[string]any{{
			"mac-address":    "00:16:3e:00:00:01",
			"interface-name": "eth0",
			"addresses":      []Bag{{"hostname": "", "value": address, "cidr": hostSubnet(address)}},
		}},
		"egress-subnets":    []string{hostSubnet(address)},
		"ingress-addresses": []string{address},
	}, nil
}

func unitGet(c *Context, in *invocation) (any, error) {
	if setting := in.arg(0); setting != "public-address" && setting != "private-address" {
		return nil, usage("unknown setting %q", setting)
	}
	return c.Unit.Address(), nil
}

// openedPorts shows the hook's own changes.
func openedPorts(c *Context, _ *invocation) (any, error) {
	ports := put(maps.Clone(c.Unit.ports), c.held.ports)
	maps.DeleteFunc(ports, func(_ string, open bool) bool { return !open })
	return append([]string{}, sortedKeys(ports)...), nil
}

func changePort(name string, open bool) func(*Context, *invocation) (any, error) {
	return func(c *Context, in *invocation) (any, error) {
		if !portRange.MatchString(in.arg(0)) {
			return nil, usage("invalid port %[1]q: strconv.Atoi: parsing %[1]q: invalid syntax", in.arg(0))
		}
		c.held.ports = put(c.held.ports, map[string]bool{in.arg(0): open})
		c.noteWrite(name, in.arg(0))
		return silent, nil
	}
}

func resourceGet(c *Context, in *invocation) (any, error) {
	u, name := c.Unit, in.arg(0)
	if path, ok := u.Application.resources[name]; ok {
		return verbatim(path), nil
	}
	cause := fmt.Sprintf("resource#%s/%s", u.Application.Name, name)
	if _, declared := u.charm.Meta.Resources[name]; declared {
		cause = fmt.Sprintf("while getting resource from charmhub: resource %q", name)
	}
	return nil, errors.Errorf("could not download resource: HTTP request failed: Get https://192.0.2.1:17070/model/%s/units/%s/resources/%s: %s not found",
		u.model.UUID, tag(u.Name), name, cause)
}

// tag returns the name by which Juju's API knows a unit or an application.
func tag(name string) string {
	if application, number, isUnit := strings.Cut(name, "/"); isUnit {
		return "unit-" + application + "-" + number
	}
	return "application-" + name
}

// inAction admits juju exec too, which Juju runs as an action.
func inAction(run func(*Context, *invocation) (any, error)) func(*Context, *invocation) (any, error) {
	return func(c *Context, in *invocation) (any, error) {
		if c.event.action == "" && !c.event.exec {
			return nil, errors.New("not running an action")
		}
		return run(c, in)
	}
}

func actionGet(c *Context, _ *invocation) (any, error) { return c.event.params, nil }

func actionSet(c *Context, in *invocation) (any, error) {
	results, err := pairs(in.args)
	if err != nil {
		return nil, err
	}
	for key := range results {
		for part := range strings.SplitSeq(key, ".") {
			if !resultKey.MatchString(part) {
				return nil, usage("key %q must start and end with lowercase alphanumeric, and contain only lowercase alphanumeric, hyphens and periods", part)
			}
			if slices.Contains(reservedKeys, part) {
				return nil, usage("cannot set reserved action key %q", part)
			}
		}
	}
	c.Record.Results = put(c.Record.Results, results)
	return silent, nil
}

func actionFail(c *Context, in *invocation) (any, error) {
	c.Record.Failure = cmp.Or(in.arg(0), "action failed without reason given, check action for errors")
	return silent, nil
}

func actionLog(c *Context, in *invocation) (any, error) {
	c.Record.Logs = append(c.Record.Logs, Log{"ACTION", strings.Join(in.args, " ")})
	return silent, nil
}
