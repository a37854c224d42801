// Package join is the side of a joined node that runs on its own machine: it
// claims a name, starts the kubelet and kube-proxy, and rotates their tokens.
package join

import (
	"bytes"

	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/token"
)

// Where the user data puts what a machine needs to join.
const (
	bootCAFile    = "/etc/muster/ca.crt"
	bootTokenFile = "/etc/muster/join-token"
)

// Invitation is all that a machine needs to join a pool.
type Invitation struct {
	// Server is the URL of the API.
	Server string
	// CA holds the cluster's CA in PEM.
	CA    []byte
	Token token.Value
}

type cloudConfig struct {
	Files    []cloudFile    `yaml:"write_files"`
	Commands []cloudCommand `yaml:"runcmd"`
}

type cloudFile struct {
	Path        string `yaml:"path"`
	Permissions string `yaml:"permissions"`
	Content     string `yaml:"content"`
}

// cloudCommand is a list of words, which cloud-init quotes for the shell.
type cloudCommand []string

// MarshalYAML puts the command on one line.
func (c cloudCommand) MarshalYAML() (any, error) {
	var node yaml.Node
	err := node.Encode([]string(c))
	node.Style = yaml.FlowStyle
	return &node, err
}

// CloudInit returns user data that joins a machine whose image has muster,
// containerd, the kubelet and kube-proxy. It holds the token in clear.
func CloudInit(i Invitation) []byte {
	out := bytes.NewBufferString("#cloud-config\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	_ = encoder.Encode(cloudConfig{ // Strings always encode.
		Files: []cloudFile{
			{bootCAFile, "0644", string(bytes.TrimSpace(i.CA)) + "\n"},
			{bootTokenFile, "0600", i.Token.Reveal() + "\n"},
		},
		Commands: []cloudCommand{{"muster", "join", "--server=" + i.Server, "--ca-file=" + bootCAFile, "--token-file=" + bootTokenFile}},
	})
	return out.Bytes()
}
