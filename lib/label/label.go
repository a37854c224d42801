// Package label holds the labels and taints of Kubernetes Nodes, and checks
// them by the API server's rules so that a mistake is caught where it is typed.
package label

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/juju/errors"
)

const (
	maxName   = 63
	maxPrefix = 253
	nameRule  = "use letters, digits, '-', '_' and '.', and start and end with a letter or digit"
)

var (
	namePattern   = regexp.MustCompile(`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`)
	prefixPattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
)

// Set is a Node's labels: values by key.
type Set map[string]string

// Removed stands for the value of a label that a Node is not to have. No real value ends in a dash.
const Removed = "-"

// ParseSet reads key=value pairs separated by white space. A value may be
// empty, one that ends in a dash means Removed, and the last pair with a key wins.
func ParseSet(text string) (Set, error) {
	set := Set{}
	for pair := range strings.FieldsSeq(text) {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, errors.Errorf("label %q has no '=': write key=value, or key= for an empty value", pair)
		}
		set[key] = value
		if strings.HasSuffix(value, Removed) {
			set[key], value = Removed, ""
		}
		if err := Check(key, value); err != nil {
			return nil, err
		}
	}
	return set, nil
}

// Strings returns key=value for each label that is not Removed, sorted by key. It is never nil.
func (s Set) Strings() []string {
	pairs := make([]string, 0, len(s))
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if s[key] != Removed {
			pairs = append(pairs, key+"="+s[key])
		}
	}
	return pairs
}

// Check returns an error unless Kubernetes accepts key and value as a label.
func Check(key, value string) error {
	return errors.Annotatef(checkPair(key, value), "label %q", key)
}

func checkPair(key, value string) error {
	name := key
	if prefix, rest, ok := strings.Cut(key, "/"); ok {
		if len(prefix) > maxPrefix || !prefixPattern.MatchString(prefix) {
			return errors.Errorf("the part before '/' must be a lower-case DNS name of at most %d characters", maxPrefix)
		}
		name = rest
	}
	switch {
	case !namePattern.MatchString(name):
		return errors.Errorf("the key is not valid: %s", nameRule)
	case len(name) > maxName:
		return errors.Errorf("the key's name is longer than %d characters", maxName)
	case value != "" && !namePattern.MatchString(value):
		return errors.Errorf("the value %q is not valid: %s", value, nameRule)
	case len(value) > maxName:
		return errors.Errorf("the value is longer than %d characters", maxName)
	}
	return nil
}
