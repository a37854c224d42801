package resource_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/resource"
	"github.com/muster-charm/muster/tests/kubebin"
)

func digestOf(t *testing.T, content []byte) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "resource")
	require.NoError(t, os.WriteFile(file, content, 0o600))
	digest, err := resource.Digest(file)
	require.NoError(t, err)
	return digest
}

func TestAnEmptyArchiveOrFileIsNoResource(t *testing.T) {
	// GNU tar pads an archive to 10 KiB, so its bytes are not Empty's.
	byTar, err := exec.Command("tar", "-czf", "-", "-T", os.DevNull).Output()
	require.NoError(t, err)
	for name, content := range map[string][]byte{"no bytes": nil, "Empty": resource.Empty(), "made by tar": byTar} {
		assert.Empty(t, digestOf(t, content), name)
	}
}

// To take any of these for no resource would move a cluster to the snaps.
func TestADamagedArchiveIsNotTakenForAnEmptyOne(t *testing.T) {
	whole, err := kubebin.Tarball(map[string]string{"kubectl": ""})
	require.NoError(t, err)
	for _, archive := range [][]byte{whole, resource.Empty()} {
		for size := 1; size < len(archive); size++ {
			assert.NotEmpty(t, digestOf(t, archive[:size]), "cut to %d bytes", size)
		}
	}
	assert.NotEmpty(t, digestOf(t, whole))
	assert.NotEmpty(t, digestOf(t, []byte("<html>404 Not Found</html>")))
}
