package templates_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/tests/kubebin"
)

func TestAlertsFireWhenTheyShould(t *testing.T) {
	bins, err := kubebin.Prometheus()
	require.NoError(t, err)
	out, err := exec.Command(bins["promtool"], "test", "rules", "testdata/alerts.yaml").CombinedOutput()
	require.NoError(t, err, "%s", out)
}
