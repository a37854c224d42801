package pools

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/label"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/when"
)

const fieldNames = "match, labels, taints, client-role, ingress, name, token-ttl, token-expiry and free-after"

// minFreeAfter outlasts a reboot.
const minFreeAfter = 5 * time.Minute

var (
	globCharacters = regexp.MustCompile(`^[-a-z0-9*?\[\]^!]+$`)
	roleName       = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_.:]{0,252}$`)
	// The name of its ingress's namespace has to fit in 63 characters.
	applicationName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,47}[a-z0-9])?$`)
	// The kubelet sets these on its own Node, and puts the last two back.
	kubeletLabels = []string{"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch"}
	// Controllers add and remove these taints as a Node's health changes.
	controllerTaints = []string{"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/"}
)

func parseRule(node *yaml.Node) (Rule, error) {
	fields, err := mapping(node, "a map with the fields "+fieldNames)
	if err != nil {
		return Rule{}, err
	}
	var rule Rule
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value := fields[name]
		if err := rule.set(name, resolve(&value)); err != nil {
			return Rule{}, err
		}
	}
	if rule.Match == "" {
		return Rule{}, errors.New(`match is missing: give an application's name, or a glob such as "*"`)
	}
	return rule, nil
}

// set reads one field. A field with no value is as good as absent.
func (r *Rule) set(field string, node *yaml.Node) (err error) {
	switch field {
	case "labels":
		r.Labels, err = parseLabels(node)
	case "taints":
		r.Taints, err = parseTaints(node)
	case "match":
		err = parseScalar(node, &r.Match, parseGlob)
	case "client-role":
		err = parseScalar(node, &r.ClientRole, parseRole)
	case "ingress":
		err = parseScalar(node, &r.Ingress, optional(parseSwitch))
	case "name":
		err = parseScalar(node, &r.Name, func(text string) (string, error) { return text, CheckName(text) })
	case "token-ttl":
		err = parseScalar(node, &r.TTL, optional(options.ParseTTL))
	case "token-expiry":
		err = parseScalar(node, &r.Hard, optional(options.ParseExpiry))
	case "free-after":
		err = parseScalar(node, &r.FreeAfter, optional(parseFreeAfter))
	default:
		return errors.Errorf("unknown field %q: the fields are %s", field, fieldNames)
	}
	return errors.Annotate(err, field)
}

func parseScalar[T any](node *yaml.Node, into *T, parse func(string) (T, error)) (err error) {
	text, ok := scalar(node)
	if !ok {
		return errors.New("want one value, not a list or a map")
	}
	if text = strings.TrimSpace(text); text != "" {
		*into, err = parse(text)
	}
	return err
}

func optional[T any](parse func(string) (T, error)) func(string) (*T, error) {
	return func(text string) (*T, error) {
		value, err := parse(text)
		return &value, err
	}
}

func parseGlob(text string) (string, error) {
	glob := strings.ReplaceAll(text, "[!", "[^") // The shell's way to negate a class.
	if _, err := path.Match(glob, ""); err != nil || !globCharacters.MatchString(glob) {
		return "", errors.Errorf("%q is not a glob on an application's name: use lower-case letters, digits, '-', '*', '?' and '[a-z]'", text)
	}
	return glob, nil
}

func parseRole(text string) (string, error) {
	if !roleName.MatchString(text) {
		return "", errors.Errorf("%q is not the name of a ClusterRole: use letters, digits, '-', '_', '.' and ':'", text)
	}
	return text, nil
}

func parseFreeAfter(text string) (time.Duration, error) {
	after, err := when.ParseDuration(text)
	if err == nil && after != 0 && after < minFreeAfter {
		return 0, errors.Errorf("%s is too short for a machine to reboot in: give at least %s, or 0 for never", text, when.FormatDuration(minFreeAfter))
	}
	return after, err
}

func parseSwitch(text string) (bool, error) {
	if text != "true" && text != "false" {
		return false, errors.Errorf("want true or false, not %q", text)
	}
	return text == "true", nil
}

// CheckName returns an error unless a rule can give name to a pool.
func CheckName(name string) error {
	if !applicationName.MatchString(name) {
		return errors.Errorf("%q is not an application's name: use up to 49 lower-case letters, digits and '-'", name)
	}
	return nil
}

func parseLabels(node *yaml.Node) (label.Set, error) {
	labels := label.Set{}
	if isNull(node) {
		return labels, nil
	}
	entries, err := mapping(node, "a map, such as {tier: gold}")
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[key]
		value, ok := scalar(&entry)
		switch {
		case !ok:
			return nil, errors.Errorf("label %q: want one value, not a list or a map", key)
		case key == ApplicationLabel:
			return nil, errors.Errorf("label %q is set by Muster: choose another key", key)
		case slices.Contains(kubeletLabels, key):
			return nil, errors.Errorf("label %q is set by the kubelet: choose another key", key)
		}
		if err := label.Check(key, value); err != nil {
			return nil, err
		}
		labels[key] = value
	}
	return labels, nil
}

func parseTaints(node *yaml.Node) (label.Taints, error) {
	if isNull(node) {
		return nil, nil
	}
	if node.Kind != yaml.SequenceNode {
		return nil, errors.New("want a list, such as [gpu=true:NoSchedule]")
	}
	var taints label.Taints
	for i, item := range node.Content {
		text, ok := scalar(item)
		if !ok {
			return nil, errors.Errorf("taint %d: write key[=value]:Effect, with no space after the colon", i+1)
		}
		taint, err := label.ParseTaint(strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(controllerTaints, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) }) {
			return nil, errors.Errorf("taint %q is managed by Kubernetes: choose another key", text)
		}
		taints = taints.With(taint)
	}
	return taints, nil
}
