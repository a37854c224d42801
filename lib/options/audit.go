package options

import (
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/juju/errors"
)

var (
	auditLevels = []string{"None", "Metadata", "Request", "RequestResponse"}
	auditStages = []string{"RequestReceived", "ResponseStarted", "ResponseComplete", "Panic"}
	auditURL    = regexp.MustCompile(`^(\*|/[^*]*\*?)$`)
)

type auditRule struct {
	Level           string
	Users, Verbs    []string
	UserGroups      []string `yaml:"userGroups"`
	Namespaces      []string
	OmitStages      []string `yaml:"omitStages"`
	NonResourceURLs []string `yaml:"nonResourceURLs"`
	Resources       []struct {
		Group         string
		Resources     []string
		ResourceNames []string `yaml:"resourceNames"`
	}
}

// goodPolicy is the last policy that passed. A hook parses the options for each
// service, and the policy costs more than all the rest.
var goodPolicy atomic.Value

// parseAuditPolicy refuses the policies with which the API server does not start.
func parseAuditPolicy(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", nil
	}
	if goodPolicy.Load() != text {
		if err := checkAuditPolicy(text); err != nil {
			return "", err
		}
		goodPolicy.Store(text)
	}
	return text, nil
}

func checkAuditPolicy(text string) error {
	var policy struct {
		APIVersion string `yaml:"apiVersion"`
		Kind       string
		OmitStages []string `yaml:"omitStages"`
		Rules      []auditRule
	}
	if err := decodeMap(text, &policy); err != nil {
		return err
	}
	switch {
	case policy.APIVersion != "audit.k8s.io/v1" || policy.Kind != "Policy":
		return errors.New("it is not an audit policy: start it with apiVersion: audit.k8s.io/v1 and kind: Policy")
	case len(policy.Rules) == 0:
		return errors.New("the policy has no rules: add one, or empty the option to audit nothing")
	}
	for i, rule := range policy.Rules {
		if err := rule.check(); err != nil {
			return errors.Annotatef(err, "rule %d", i+1)
		}
	}
	return checkAll("stage", policy.OmitStages, auditStages)
}

func (r auditRule) check() error {
	if len(r.NonResourceURLs) > 0 && len(r.Resources)+len(r.Namespaces) > 0 {
		return errors.New("it has both nonResourceURLs and resources or namespaces: split it in two")
	}
	for _, url := range r.NonResourceURLs {
		if !auditURL.MatchString(url) {
			return errors.Errorf("%q is not a URL pattern: start it with /, and put * only at the end", url)
		}
	}
	for _, resource := range r.Resources {
		if group := resource.Group; group != "" && (!dnsPattern.MatchString(group) || group != strings.ToLower(group)) {
			return errors.Errorf("%q is not an API group: give its name without a version, such as apps", group)
		}
		if len(resource.ResourceNames) > 0 && len(resource.Resources) == 0 {
			return errors.New("it has resourceNames without resources: name the resources too")
		}
	}
	if err := checkAll("level", []string{r.Level}, auditLevels); err != nil {
		return err
	}
	return checkAll("stage", r.OmitStages, auditStages)
}

func checkAll(kind string, values, choices []string) error {
	for _, value := range values {
		if !slices.Contains(choices, value) {
			return errors.Errorf("%q is not a %s: use one of %s", value, kind, strings.Join(choices, ", "))
		}
	}
	return nil
}
