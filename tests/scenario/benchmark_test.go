package scenario_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/kubebin"
)

func TestTheBenchmarkRunsTheKubeBenchThatItIsGiven(t *testing.T) {
	t.Parallel()
	const totals = "== Summary total ==\n41 checks PASS\n9 checks FAIL\n9 checks WARN\n0 checks INFO"
	const report = "[FAIL] 1.2.5 Ensure it\n\n== Summary master ==\n1 checks PASS\n\n" + totals + "\n\n"
	cp := cluster.Start(t, cluster.Options{Mode: cluster.Full}).Leader()
	assert.Contains(t, cp.Run("cis-benchmark", nil).Failure, "install it on the unit, or name it in release")

	cp.Provide("kube-bench", func(...string) ([]byte, error) { return []byte(report), nil })
	results := cp.MustRun("cis-benchmark", nil)
	assert.Equal(t, "kube-bench --version 1.34 run --targets master", results["cmd"])
	assert.Equal(t, totals, results["summary"])
	file := strings.TrimSuffix(strings.TrimPrefix(results["report"], "juju scp cp/0:"), " .")
	assert.Equal(t, report, string(cp.ReadFile(file)))

	// This stand-in prints the program that was unpacked.
	unpacked := cp.Host.Path(host.StateDir + "/kube-bench")
	cp.Provide(unpacked+"/kube-bench", func(...string) ([]byte, error) { return os.ReadFile(unpacked + "/kube-bench") })
	supply := func(at string, files map[string]string) []byte {
		archive, err := kubebin.Tarball(files)
		require.NoError(t, err)
		_, err = cp.Host.WriteFile(at, archive, 0o600)
		require.NoError(t, err)
		return archive
	}
	archive := supply("/srv/good.tar.gz", map[string]string{"kube-bench": report, "cfg/config.yaml": ""})
	supply("/srv/escapes.tar.gz", map[string]string{"kube-bench": report, "../escaped": ""})
	supply("/srv/other.tar.gz", map[string]string{"README": ""})
	supply("/srv/mute.tar.gz", map[string]string{"kube-bench": "usage"})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive) }))
	defer server.Close()

	for _, release := range []string{"/srv/good.tar.gz", fmt.Sprintf("%s#sha256=%x", server.URL, sha256.Sum256(archive))} {
		results = cp.MustRun("cis-benchmark", juju.Params{"release": release})
		assert.Equal(t, totals, results["summary"])
		assert.Contains(t, results["cmd"], "--config-dir "+unpacked+"/cfg ")
		assert.NoDirExists(t, unpacked)
	}
	for failure, params := range map[string]juju.Params{
		"ends in #sha256=":      {"release": server.URL},
		"is not the one given":  {"release": server.URL + "#sha256=" + strings.Repeat("0", 64)},
		"cannot read release":   {"release": "/srv/none.tar.gz"},
		"escapes":               {"release": "/srv/escapes.tar.gz"},
		"has no kube-bench":     {"release": "/srv/other.tar.gz"},
		"cannot find totals":    {"release": "/srv/mute.tar.gz"},
		"cannot use config":     {"config": "/srv"},
		"cannot apply remedies": {"apply": "dangerous"},
	} {
		assert.Contains(t, cp.Run("cis-benchmark", params).Failure, failure)
	}
	assert.False(t, cp.Host.Exists(host.StateDir+"/escaped"))
}
