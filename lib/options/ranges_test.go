package options

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestServiceRangesOnlyGrow(t *testing.T) {
	const v4, v6 = "10.152.183.0/24", "fd00::/112"
	for _, test := range []struct {
		from, to string
		allowed  bool
	}{
		{v4, v4, true},
		{v4, "10.152.182.0/23", true},
		{v4, v4 + "," + v6, true},
		{v4 + "," + v6, "10.0.0.0/8,fd00::/108", true},
		{v4, "10.152.183.0/25", false},
		{v4, "10.200.0.0/16", false},
		{v4, v6 + "," + v4, false},
		{v4 + "," + v6, v4, false},
	} {
		inUse, err := parseServiceCIDRs(test.from)
		require.NoError(t, err)
		assert.Equal(t, test.allowed, len(ServiceRangeFaults(Raw{ServiceCIDR: test.to}, inUse)) == 0, "%s to %s", test.from, test.to)
	}
}
