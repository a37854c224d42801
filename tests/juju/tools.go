package juju

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v2"
)

// tool is one hook tool. The stand-in refuses a flag that it does not model.
type tool struct {
	// switches take no value, and options take one.
	switches, options []string
	// maxArgs limits the positional arguments.
	maxArgs int
	run     func(*Context, *invocation) (any, error)
}

// invocation is a parsed command line.
type invocation struct {
	flags map[string]string
	args  []string
	stdin []byte
}

// verbatim is output that no --format applies to.
type verbatim string

// silent is the output of a tool that prints nothing.
const silent verbatim = ""

const anyNumber = 1 << 30

var tools = map[string]tool{
	"relation-ids":  {nil, []string{"format"}, 1, relationIDs},
	"relation-list": {[]string{"app"}, []string{"format", "r"}, 0, relationList},
	"relation-get":  {[]string{"app"}, []string{"format", "r"}, 2, relationGet},
	"relation-set":  {[]string{"app"}, []string{"r", "file"}, anyNumber, relationSet},
	"goal-state":    {nil, []string{"format"}, 0, goalState},

	"is-leader":               {nil, []string{"format"}, 0, isLeader},
	"leader-get":              {nil, []string{"format"}, 1, leaderGet},
	"leader-set":              {nil, nil, anyNumber, leaderSet},
	"config-get":              {[]string{"all"}, []string{"format"}, 1, configGet},
	"status-get":              {[]string{"application", "include-data"}, []string{"format"}, 0, statusGet},
	"status-set":              {[]string{"application"}, nil, 2, statusSet},
	"application-version-set": {nil, nil, 1, applicationVersionSet},
	"juju-log":                {nil, []string{"l"}, anyNumber, jujuLog},
	"network-get":             {nil, []string{"format", "r"}, 1, networkGet},
	"unit-get":                {nil, []string{"format"}, 1, unitGet},
	"opened-ports":            {nil, []string{"format"}, 0, openedPorts},
	"open-port":               {nil, nil, 1, changePort("open-port", true)},
	"close-port":              {nil, nil, 1, changePort("close-port", false)},
	"resource-get":            {nil, nil, 1, resourceGet},

	"state-get": {nil, []string{"format"}, 1, stateGet},
	"state-set": {nil, []string{"file"}, anyNumber, stateSet},

	"action-get":  {nil, []string{"format"}, 0, inAction(actionGet)},
	"action-set":  {nil, nil, anyNumber, inAction(actionSet)},
	"action-fail": {nil, nil, 1, inAction(actionFail)},
	"action-log":  {nil, nil, anyNumber, inAction(actionLog)},

	"secret-add":      {nil, []string{"owner", "label"}, anyNumber, secretAdd},
	"secret-set":      {nil, []string{"label"}, anyNumber, secretSet},
	"secret-get":      {[]string{"peek", "refresh"}, []string{"format", "label"}, 1, secretGet},
	"secret-ids":      {nil, []string{"format"}, 0, secretIDs},
	"secret-info-get": {nil, []string{"format", "label"}, 1, secretInfoGet},
	"secret-grant":    {nil, []string{"r", "unit"}, 1, secretGrant},
	"secret-revoke":   {nil, []string{"r", "unit"}, 1, secretRevoke},
	"secret-remove":   {nil, []string{"revision"}, 1, secretRemove},
}

// Tools returns the names of the hook tools that the model's agents put on PATH.
func (m *Model) Tools() []string {
	return slices.DeleteFunc(sortedKeys(tools), func(name string) bool { return !m.hasTool(name) })
}

func (m *Model) hasTool(name string) bool {
	_, ok := tools[name]
	return ok && (!m.juju4 || !strings.HasPrefix(name, "leader-"))
}

// exitError is a failure with an exit code other than 1.
type exitError struct {
	code    int
	message string
}

func (e *exitError) Error() string { return e.message }

// usage is a bad flag or argument.
func usage(format string, args ...any) error { return &exitError{2, fmt.Sprintf(format, args...)} }

func (t tool) serve(c *Context, stdin []byte, args []string) ([]byte, error) {
	in, err := t.parse(args)
	if err != nil {
		return nil, err
	}
	in.stdin = stdin
	value, err := t.run(c, in)
	if err != nil {
		return nil, err
	}
	if text, ok := value.(verbatim); ok {
		return []byte(text), nil
	}
	// Without --format, Juju prints a list of names one to a line.
	if names, ok := value.([]string); ok && in.flags["format"] == "" {
		return []byte(strings.Join(slices.Concat(names, []string{""}), "\n")), nil
	}
	if in.flags["format"] != "json" {
		return yaml.Marshal(value)
	}
	out, err := json.Marshal(value)
	return append(out, '\n'), err
}

// parse lets flags and arguments mix until "--", as Juju's parser does.
func (t tool) parse(args []string) (*invocation, error) {
	in := &invocation{flags: map[string]string{}}
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			in.args = append(in.args, args[i+1:]...)
			break
		}
		if arg == "-" || !strings.HasPrefix(arg, "-") {
			in.args = append(in.args, arg)
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if !strings.HasPrefix(arg, "--") {
			// After one dash a name is one letter, and the rest is its value.
			arg, name, value, hasValue = arg[:2], arg[1:2], arg[2:], len(arg) > 2
		}
		switch {
		case slices.Contains(t.switches, name):
			if value != "false" {
				in.flags[name] = "true"
			}
		case !slices.Contains(t.options, name):
			return nil, usage("option provided but not defined: %s", arg)
		case hasValue:
			in.flags[name] = value
		case i+1 == len(args):
			return nil, usage("option needs an argument: %s", arg)
		default:
			i++
			in.flags[name] = args[i]
		}
	}
	if len(in.args) > t.maxArgs {
		return nil, usage("unrecognized args: %q", in.args[t.maxArgs:])
	}
	return in, nil
}

func (in *invocation) has(flag string) bool { return in.flags[flag] != "" }

// arg returns a positional argument, or "".
func (in *invocation) arg(i int) string {
	if i < len(in.args) {
		return in.args[i]
	}
	return ""
}

// pairs reads key=value arguments.
func pairs(args []string) (Bag, error) {
	bag := Bag{}
	for _, arg := range args {
		key, value, ok := strings.Cut(arg, "=")
		if !ok || key == "" {
			return nil, usage(`expected "key=value", got %q`, arg)
		}
		bag[key] = value
	}
	return bag, nil
}

// pick returns the whole bag for no key or "-", and otherwise one value or nil.
func pick(bag Bag, key string) any {
	if key == "" || key == "-" {
		if bag == nil {
			return Bag{}
		}
		return bag
	}
	if value, ok := bag[key]; ok {
		return value
	}
	return nil
}
