package component

import (
	"slices"

	"github.com/juju/errors"
	"gopkg.in/yaml.v3"
)

// These types name the fields of an audit policy that matter here, and carry
// the others along.
type (
	auditPolicy struct {
		Rules []auditRule          `yaml:"rules"`
		Rest  map[string]yaml.Node `yaml:",inline"`
	}
	auditRule struct {
		Level           string               `yaml:"level"`
		Resources       []auditResources     `yaml:"resources,omitempty"`
		NonResourceURLs []string             `yaml:"nonResourceURLs,omitempty"`
		Rest            map[string]yaml.Node `yaml:",inline"`
	}
	auditResources struct {
		Group         string   `yaml:"group"`
		Resources     []string `yaml:"resources,omitempty"`
		ResourceNames []string `yaml:"resourceNames,omitempty"`
	}
)

const (
	tokenReviewGroup    = "authentication.k8s.io"
	tokenReviewResource = "tokenreviews"
)

// withoutTokenBodies returns a policy that audits the same requests, but never
// the body of a TokenReview, which holds a token in clear. Each rule that would
// record one is preceded by a copy of itself for TokenReviews at level Metadata.
func withoutTokenBodies(text string) ([]byte, error) {
	if text == "" {
		return nil, nil
	}
	var policy auditPolicy
	if err := yaml.Unmarshal([]byte(text), &policy); err != nil {
		return nil, errors.Annotate(err, "cannot use option audit-policy")
	}
	var rules []auditRule
	for _, rule := range policy.Rules {
		if rule.recordsTokens() {
			only := []auditResources{{Group: tokenReviewGroup, Resources: []string{tokenReviewResource}}}
			rules = append(rules, auditRule{Level: "Metadata", Resources: only, Rest: rule.Rest})
		}
		rules = append(rules, rule)
	}
	policy.Rules = rules
	return encodeYAML(policy)
}

func (r auditRule) recordsTokens() bool {
	if r.Level != "Request" && r.Level != "RequestResponse" || len(r.NonResourceURLs) > 0 {
		return false
	}
	return len(r.Resources) == 0 || slices.ContainsFunc(r.Resources, func(g auditResources) bool {
		named := len(g.Resources) == 0 || slices.Contains(g.Resources, tokenReviewResource) || slices.Contains(g.Resources, "*")
		return (g.Group == tokenReviewGroup || g.Group == "*") && named && len(g.ResourceNames) == 0
	})
}
