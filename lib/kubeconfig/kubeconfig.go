// Package kubeconfig reads and writes kubeconfig files with one cluster and
// one token user.
package kubeconfig

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/juju/errors"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/token"
)

// The stock charm's names, which other charms on a unit look for.
const (
	stockCluster = "juju-cluster"
	stockContext = "juju-context"
)

// Config is a kubeconfig. At most one of Token and TokenFile is set. A client
// reads TokenFile again about once a minute, so its token can change under it.
type Config struct {
	// Cluster is set in a kubeconfig that leaves its unit. The cluster is then
	// listed by this name, and the user and context as <user>@<cluster>, so that
	// kubectl can merge the file with those of other people and clusters.
	Cluster   string
	Server    string
	CA        []byte
	User      string
	Token     token.Value
	TokenFile string
}

type document struct {
	APIVersion     string         `json:"apiVersion" yaml:"apiVersion"`
	Kind           string         `json:"kind" yaml:"kind"`
	Clusters       []namedCluster `json:"clusters" yaml:"clusters"`
	Contexts       []namedContext `json:"contexts" yaml:"contexts"`
	CurrentContext string         `json:"current-context" yaml:"current-context"`
	Users          []namedUser    `json:"users" yaml:"users"`
}

type namedCluster struct {
	Name    string  `json:"name" yaml:"name"`
	Cluster cluster `json:"cluster" yaml:"cluster"`
}

type cluster struct {
	Server string `json:"server" yaml:"server"`
	CA     string `json:"certificate-authority-data,omitempty" yaml:"certificate-authority-data,omitempty"`
}

type namedContext struct {
	Name    string  `json:"name" yaml:"name"`
	Context context `json:"context" yaml:"context"`
}

type context struct {
	Cluster string `json:"cluster" yaml:"cluster"`
	User    string `json:"user" yaml:"user"`
}

type namedUser struct {
	Name string `json:"name" yaml:"name"`
	User user   `json:"user" yaml:"user"`
}

type user struct {
	Token     string `json:"token,omitempty" yaml:"token,omitempty"`
	TokenFile string `json:"tokenFile,omitempty" yaml:"tokenFile,omitempty"`
}

func (c Config) document() document {
	clusterName, contextName, userName := stockCluster, stockContext, c.User
	if c.Cluster != "" {
		clusterName, userName = c.Cluster, c.User+"@"+c.Cluster
		contextName = userName
	}
	return document{
		APIVersion:     "v1",
		Kind:           "Config",
		Clusters:       []namedCluster{{clusterName, cluster{c.Server, base64.StdEncoding.EncodeToString(c.CA)}}},
		Contexts:       []namedContext{{contextName, context{clusterName, userName}}},
		CurrentContext: contextName,
		Users:          []namedUser{{userName, user{c.Token.Reveal(), c.TokenFile}}},
	}
}

// YAML returns the file, with the token in clear.
func (c Config) YAML() []byte {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	_ = encoder.Encode(c.document()) // Strings always encode.
	return out.Bytes()
}

// JSON returns the same file as JSON.
func (c Config) JSON() []byte {
	out, _ := json.Marshal(c.document()) // Strings always encode.
	return out
}

// Parse returns the current context of a kubeconfig in YAML or JSON. Its
// errors never quote the file.
func Parse(data []byte) (Config, error) {
	var doc document
	if yaml.Unmarshal(data, &doc) != nil {
		return Config{}, errors.New("cannot read kubeconfig: it is not the YAML of a Config")
	}
	at := slices.IndexFunc(doc.Contexts, func(c namedContext) bool { return c.Name == doc.CurrentContext })
	if at < 0 {
		return Config{}, errors.New("cannot read kubeconfig: it has no current context")
	}
	current := doc.Contexts[at].Context
	clusterAt := slices.IndexFunc(doc.Clusters, func(c namedCluster) bool { return c.Name == current.Cluster })
	userAt := slices.IndexFunc(doc.Users, func(u namedUser) bool { return u.Name == current.User })
	if clusterAt < 0 || userAt < 0 {
		return Config{}, errors.New("cannot read kubeconfig: its current context names a missing cluster or user")
	}
	server, login := doc.Clusters[clusterAt].Cluster, doc.Users[userAt].User
	ca, err := base64.StdEncoding.DecodeString(server.CA)
	if err != nil {
		return Config{}, errors.Annotate(err, "cannot read kubeconfig's certificate-authority-data")
	}
	config := Config{Server: server.Server, CA: ca, User: current.User, Token: token.Value(login.Token), TokenFile: login.TokenFile}
	if name, merges := strings.CutSuffix(current.User, "@"+current.Cluster); merges && current.Cluster != stockCluster {
		config.Cluster, config.User = current.Cluster, name
	}
	return config, nil
}
