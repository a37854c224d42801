package kubedns_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/kubedns"
)

func TestProvidedValuesOverrideOneByOne(t *testing.T) {
	builtin := kubedns.Service{Address: "10.152.183.10", Domain: "cluster.local", Port: 53}
	for want, bag := range map[kubedns.Service]hooktool.Bag{
		builtin: {},
		{Address: "fd00::a", Domain: "cluster.local", Port: 53}: {"sdn-ip": "fd00::a"},
		{Address: "10.152.183.10", Domain: "k8s", Port: 5353}:   {"domain": "k8s", "port": "5353"},
	} {
		provided, err := kubedns.Parse(bag)
		require.NoError(t, err)
		assert.Equal(t, want, provided.Or(builtin))
	}
}

func TestParseRefusesWhatAKubeletWould(t *testing.T) {
	for key, values := range map[string][]string{
		"sdn-ip": {"None", "10.0.0.1/24", "fe80::1%eth0"},
		"domain": {"a b", "a\n", "-a", "a..b"},
		"port":   {"0", "65536", "-1", "dns"},
	} {
		for _, value := range values {
			_, err := kubedns.Parse(hooktool.Bag{key: value})
			assert.ErrorContains(t, err, "cannot read "+key, value)
		}
	}
}
