package charms

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/tests/juju"
)

var (
	labelPattern = regexp.MustCompile(`^[\w\-./]+=[\w\-.]*$`)
	taintPattern = regexp.MustCompile(`^[\w\-./]+(=[\w\-.]*)?:\w+$`)

	requiredControlKeys = []string{
		"api-endpoints", "cluster-tag", "creds", "default-cni", "domain",
		"enable-kube-dns", "has-xcp", "port", "registry-location",
	}
	// jujuKeys differ between units, and no charm reads them from a merge.
	jujuKeys = []string{"ingress-address", "private-address", "egress-subnets"}
)

// Control is the control plane's side of kube-control, as a requirer reads it.
type Control struct {
	APIEndpoints                 []string
	ClusterTag, DefaultCNI       string
	Domain, DNSAddress, Registry string
	DNSPort                      int
	DNSEnabled, ExternalCloud    bool
	Taints, Labels               []string
	// Creds holds every entry that the unit can read, by user.
	Creds map[string]Creds
}

// Creds is one entry of the creds key.
type Creds struct {
	Client, Kubelet, Proxy string
	Scope, SecretID        string
}

// merge overlays the units' databags key by key. The real library ranges over
// an unordered set, so turn decides who wins. It also returns the keys on which
// the units disagree.
func merge(remotes []remote, turn int) (merged juju.Bag, conflicts []string) {
	merged = juju.Bag{}
	disputed := map[string]bool{}
	for i := range remotes {
		for key, value := range remotes[(i+turn)%len(remotes)].bag {
			if old, ok := merged[key]; ok && old != value && !slices.Contains(jujuKeys, key) {
				disputed[key] = true
			}
			merged[key] = value
		}
	}
	return merged, slices.Sorted(maps.Keys(disputed))
}

// ParseControl validates merged databags as the stock worker does: one bad
// value, even in another unit's entry, hides everything.
func ParseControl(bag juju.Bag) (Control, error) {
	for _, key := range requiredControlKeys {
		if bag[key] == "" {
			return Control{}, errors.Errorf("%s is missing", key)
		}
	}
	c := Control{ClusterTag: bag["cluster-tag"], Domain: bag["domain"], DNSAddress: bag["sdn-ip"], Registry: bag["registry-location"]}
	var entries map[string]map[string]any
	for _, field := range []struct {
		key  string
		into any
	}{
		{"api-endpoints", &c.APIEndpoints}, {"creds", &entries}, {"default-cni", &c.DefaultCNI},
		{"has-xcp", &c.ExternalCloud}, {"port", &c.DNSPort}, {"taints", &c.Taints}, {"labels", &c.Labels},
		{"cohort-keys", new(map[string]string)},
	} {
		if text, ok := bag[field.key]; ok {
			if err := decode(field.key, text, field.into); err != nil {
				return Control{}, err
			}
		}
	}
	if err := decode("enable-kube-dns", strings.ToLower(bag["enable-kube-dns"]), &c.DNSEnabled); err != nil {
		return Control{}, err
	}
	if err := c.checkLists(); err != nil {
		return Control{}, err
	}
	var err error
	if c.Creds, err = parseCreds(entries); err != nil {
		return Control{}, err
	}
	return c, nil
}

func (c Control) checkLists() error {
	for _, endpoint := range c.APIEndpoints {
		u, err := url.Parse(endpoint)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
			return errors.Errorf("api-endpoints holds %q, which is not an HTTP URL", endpoint)
		}
	}
	for _, label := range c.Labels {
		if !labelPattern.MatchString(label) {
			return errors.Errorf("labels holds %q, which is not key=value", label)
		}
	}
	for _, taint := range c.Taints {
		if !taintPattern.MatchString(taint) {
			return errors.Errorf("taints holds %q, which is not key[=value]:Effect", taint)
		}
	}
	return nil
}

func parseCreds(entries map[string]map[string]any) (map[string]Creds, error) {
	all := make(map[string]Creds, len(entries))
	for user, entry := range entries {
		var c Creds
		for field, into := range map[string]*string{"client_token": &c.Client, "kubelet_token": &c.Kubelet, "proxy_token": &c.Proxy, "scope": &c.Scope} {
			var isString bool
			if *into, isString = entry[field].(string); !isString {
				return nil, errors.Errorf("creds has no string %s for %q", field, user)
			}
		}
		c.SecretID, _ = entry["secret-id"].(string)
		all[user] = c
	}
	return all, nil
}
