package containerruntime_test

import (
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/containerruntime"
)

func TestParseReadsJSONOrRawText(t *testing.T) {
	const socket = "unix:///var/run/containerd/containerd.sock"
	runtime, err := containerruntime.Parse(hooktool.Bag{"socket": `"` + socket + `"`, "nvidia_enabled": "true"})
	require.NoError(t, err)
	assert.Equal(t, containerruntime.Runtime{Socket: socket, Nvidia: true}, runtime)

	runtime, err = containerruntime.Parse(hooktool.Bag{"socket": socket, "nvidia_enabled": "false"})
	require.NoError(t, err)
	assert.Equal(t, containerruntime.Runtime{Socket: socket}, runtime)
}

func TestParseTellsAbsentFromBad(t *testing.T) {
	for _, text := range []string{"", `""`, "null"} {
		_, err := containerruntime.Parse(hooktool.Bag{"socket": text})
		assert.ErrorIs(t, err, errors.NotYetAvailable, text)
	}
	for _, text := range []string{"7", "containerd.sock", `"unix:///a\n--b"`, "/a --b"} {
		_, err := containerruntime.Parse(hooktool.Bag{"socket": text})
		assert.ErrorContains(t, err, "cannot read socket", text)
	}
}

func TestOfferNamesThePauseImage(t *testing.T) {
	assert.Equal(t, hooktool.Bag{"sandbox_image": "registry.example/cdk/pause:3.9"}, containerruntime.Offer("registry.example/cdk"))
}
