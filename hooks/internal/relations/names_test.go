package relations

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
)

func TestSpareAddressesAreChosenOnlyWithNewMainOnes(t *testing.T) {
	const temporary = "2001:db8::7e"
	h := &host.Host{Root: t.TempDir()}
	_, err := h.WriteFile("/proc/net/if_inet6", []byte(
		"20010db8000000000000000000000005 02 40 00 00 eth0\n20010db800000000000000000000007e 02 40 00 01 eth0\n"), 0o644)
	require.NoError(t, err)
	choose := func(asked hooktool.Bag, main string, others ...string) []string {
		own := model.Addresses{Ingress: main, Public: main, NodeIPs: []string{main}, All: others}
		require.NoError(t, chooseAddresses(reactive.NewUnit(hooktool.Env{}, nil, h), asked, own))
		return lastAddresses.Get(h).Spare
	}

	assert.Equal(t, []string{"2001:db8::5"}, choose(nil, "10.0.0.5", "2001:db8::5", temporary))
	assert.Equal(t, []string{"2001:db8::5"}, choose(nil, "10.0.0.5", "2001:db8::5", "2001:db8::99"), "an address has come")
	assert.Equal(t, []string{"2001:db8::5"}, choose(nil, "10.0.0.5"), "one has gone")
	assert.Equal(t, []string{"10.1.0.9"}, choose(nil, "10.0.0.9", "10.1.0.9"), "the machine has moved")

	require.NoError(t, lastAddresses.Clear(h))
	asked := hooktool.Bag{"sans": `["10.0.0.9", "` + temporary + `"]`}
	assert.Equal(t, []string{temporary}, choose(asked, "10.0.0.9", temporary, "10.1.0.9"), "a refresh asks for nothing new")
}
