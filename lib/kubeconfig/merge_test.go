package kubeconfig_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/tests/kubebin"
)

func TestKubectlMergesTheKubeconfigsOfPeopleAndClusters(t *testing.T) {
	binaries, err := kubebin.Find()
	require.NoError(t, err)
	configs := []kubeconfig.Config{
		{Cluster: "kubernetes-one", Server: "https://192.0.2.1:6443", User: "ann", Token: "T1"},
		{Cluster: "kubernetes-one", Server: "https://192.0.2.1:6443", User: "ann-oncall", Token: "T2"},
		{Cluster: "kubernetes-two", Server: "https://192.0.2.2:6443", User: "ann", Token: "T3"},
		{Cluster: "kubernetes-two", Server: "https://192.0.2.2:6443", User: `CORP\Ann O'Lee: #1@x`, Token: "T4"},
	}
	dir := t.TempDir()
	var files []string
	for i, config := range configs {
		files = append(files, filepath.Join(dir, fmt.Sprint(i)))
		require.NoError(t, os.WriteFile(files[i], config.YAML(), 0o600))
	}
	for _, want := range configs {
		view := exec.Command(binaries["kubectl"], "config", "view", "--raw", "--minify", "--context", want.User+"@"+want.Cluster)
		view.Env = []string{"HOME=" + dir, "KUBECONFIG=" + strings.Join(files, ":")}
		out, err := view.Output()
		require.NoError(t, err)
		got, err := kubeconfig.Parse(out)
		require.NoError(t, err)
		got.CA = nil
		assert.Equal(t, want, got)
	}
}
