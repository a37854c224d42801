package encryption

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/juju/errors"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/keyring"
)

const secrets = "secrets"

// document is the file that --encryption-provider-config names.
type document struct {
	APIVersion string         `yaml:"apiVersion"`
	Kind       string         `yaml:"kind"`
	Resources  []documentRule `yaml:"resources"`
}

type documentRule struct {
	Resources []string `yaml:"resources"`
	// Each provider has one entry, which is named for its type.
	Providers []map[string]yaml.Node `yaml:"providers"`
}

type documentProvider struct {
	Name string        `yaml:"name,omitempty"`
	Keys []documentKey `yaml:"keys,omitempty"`
}

type documentKey struct {
	Name   string `yaml:"name"`
	Secret string `yaml:"secret"`
}

// Config is an encryption configuration. The zero value encrypts nothing.
type Config struct {
	// Text is the content of its file.
	Text  []byte
	rules []rule
}

// rule gives the keys of a resource or a pattern. The first of them writes.
type rule struct {
	resource string
	keys     []Key
}

// errMalformed stands in for the decoder's errors, which could quote a key.
const errMalformed = errors.ConstError("it is not a valid EncryptionConfiguration")

// Parse reads a configuration as the API server does.
func Parse(text []byte) (Config, error) {
	var doc document
	if yaml.Unmarshal(text, &doc) != nil || len(doc.Resources) == 0 {
		return Config{}, errMalformed
	}
	c := Config{Text: text}
	for _, r := range doc.Resources {
		var keys []Key
		for _, provider := range r.Providers {
			more, valid := parseProvider(provider)
			if !valid {
				return Config{}, errMalformed
			}
			keys = append(keys, more...)
		}
		if len(keys) == 0 {
			return Config{}, errMalformed
		}
		for _, resource := range r.Resources {
			c.rules = append(c.rules, rule{strings.TrimSuffix(resource, "."), keys})
		}
	}
	return c, nil
}

func parseProvider(entry map[string]yaml.Node) (keys []Key, valid bool) {
	for provider, node := range entry {
		var settings documentProvider
		if node.Decode(&settings) != nil {
			return nil, false
		}
		switch {
		case node.Tag == "!!null":
		case provider == identity.provider:
			keys = append(keys, identity)
		case provider == "kms":
			keys = append(keys, Key{provider: provider, name: settings.Name, kms: &node})
		}
		for _, key := range settings.Keys {
			secret, err := base64.StdEncoding.DecodeString(key.Secret)
			if err != nil {
				return nil, false
			}
			keys = append(keys, Key{provider: provider, name: key.Name, secret: secret})
		}
	}
	return keys, len(keys) > 0
}

// Compose returns the configuration that writes Secrets under the first key,
// and also reads them under the others and in clear. The order of the others
// makes no difference to its text.
func Compose(write Key, read ...Key) (Config, error) {
	read = slices.DeleteFunc(append(slices.Clone(read), identity), func(k Key) bool { return k.Ref() == write.Ref() })
	slices.SortFunc(read, func(a, b Key) int { return strings.Compare(string(b.Ref()), string(a.Ref())) })
	keys := slices.Insert(slices.CompactFunc(read, func(a, b Key) bool { return a.Ref() == b.Ref() }), 0, write)

	r := documentRule{Resources: []string{secrets}}
	for _, key := range keys {
		node, err := key.settings()
		if err != nil {
			return Config{}, err
		}
		r.Providers = append(r.Providers, map[string]yaml.Node{key.provider: node})
	}
	text, err := yaml.Marshal(document{"apiserver.config.k8s.io/v1", "EncryptionConfiguration", []documentRule{r}})
	return Config{text, []rule{{secrets, keys}}}, errors.Annotate(err, "cannot encode the encryption configuration")
}

// OfKeyring returns the configuration that reads whatever a set's keys have encrypted.
func OfKeyring(s keyring.Set) (Config, error) {
	var read []Key
	for _, key := range s.Trusted() {
		read = append(read, MusterKey(key))
	}
	return Compose(MusterKey(s.Active()), read...)
}

func (k Key) settings() (node yaml.Node, err error) {
	if k.kms != nil {
		return *k.kms, nil
	}
	var settings documentProvider
	if k.Ref() != Clear {
		settings.Keys = []documentKey{{k.name, base64.StdEncoding.EncodeToString(k.secret)}}
	}
	err = node.Encode(settings)
	return node, errors.Annotatef(err, "cannot encode %s", k.Ref().Title())
}

// keysOf returns the keys of a resource. The first rule that covers it decides,
// along with any later one of the same name.
func (c Config) keysOf(resource string) (keys []Key) {
	first := slices.IndexFunc(c.rules, func(r rule) bool { return slices.Contains(patternsOf(resource), r.resource) })
	if first < 0 {
		return []Key{identity}
	}
	for _, r := range c.rules {
		if r.resource == c.rules[first].resource {
			keys = append(keys, r.keys...)
		}
	}
	return keys
}

// patternsOf returns the names under which a rule covers a resource, narrowest first.
func patternsOf(resource string) []string {
	_, group, _ := strings.Cut(resource, ".")
	return []string{resource, strings.TrimSuffix("*."+group, "."), "*.*"}
}

// Plain reports whether Muster can take the configuration's place and protect
// as much: it covers only Secrets, and uses no KMS.
func (c Config) Plain() bool {
	return !slices.ContainsFunc(c.rules, func(r rule) bool {
		return r.resource != secrets || slices.ContainsFunc(r.keys, func(k Key) bool { return k.kms != nil })
	})
}

// Holding says what a server with some configuration can do. The zero value is a server that has never started.
type Holding struct {
	// Writes is the key under which it stores Secrets, and Reads are all under which it finds them.
	Writes Ref   `json:"writes,omitempty"`
	Reads  []Ref `json:"reads,omitempty"`
	// Others gives the keys of each other resource or pattern that it has a rule for. The first writes.
	Others map[string][]Ref `json:"others,omitempty"`
	// Operators says that the configuration is the operator's to change.
	Operators bool `json:"operators,omitempty"`
}

// Started reports whether the server has ever run.
func (h Holding) Started() bool { return h.Writes != "" }

// readsOther reports whether the server finds a resource other than Secrets under a key.
func (h Holding) readsOther(resource string, key Ref) bool {
	for _, pattern := range patternsOf(resource) {
		if keys, covered := h.Others[pattern]; covered {
			return slices.Contains(keys, key)
		}
	}
	return key == Clear
}

// Holding returns what a server can do with the configuration.
func (c Config) Holding() Holding {
	reads := refs(c.keysOf(secrets))
	h := Holding{Writes: reads[0], Reads: reads}
	for _, r := range c.rules {
		if r.resource != secrets {
			if h.Others == nil {
				h.Others = map[string][]Ref{}
			}
			h.Others[r.resource] = refs(c.keysOf(r.resource))
		}
	}
	return h
}

// Digest changes with the configuration's text.
func (c Config) Digest() string { return digest(c.Text) }
