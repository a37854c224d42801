package join

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	yaml11 "gopkg.in/yaml.v2"
)

// cloud-init reads YAML 1.1, where a bare 0600 is a number.
func TestCloudInitKeepsItsInputAsText(t *testing.T) {
	const ca, server = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n", "https://[fd00::1]:6443/a, b#$(c)"
	text := CloudInit(Invitation{Server: server, CA: []byte(ca), Token: "muster_a1_secret"})
	assert.True(t, strings.HasPrefix(string(text), "#cloud-config\n"))

	var config struct {
		Files    []map[string]any `yaml:"write_files"`
		Commands [][]string       `yaml:"runcmd"`
	}
	require.NoError(t, yaml11.UnmarshalStrict(text, &config))
	assert.Equal(t, []map[string]any{
		{"path": "/etc/muster/ca.crt", "permissions": "0644", "content": ca},
		{"path": "/etc/muster/join-token", "permissions": "0600", "content": "muster_a1_secret\n"},
	}, config.Files)
	assert.Equal(t, [][]string{
		{"muster", "join", "--server=" + server, "--ca-file=/etc/muster/ca.crt", "--token-file=/etc/muster/join-token"},
	}, config.Commands)
}
