package kubebin

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/juju/errors"
)

// Prometheus returns "prometheus" and "promtool". It looks where Find does, but
// fills the cache from Debian's package, since conda-forge's has no promtool.
func Prometheus() (Binaries, error) { return foundPrometheus() }

var foundPrometheus = sync.OnceValues(func() (Binaries, error) {
	const version = "2.42.0"
	const folder = "https://github.com/prometheus/prometheus/releases/download/v" + version
	return newFinder(suite{
		name: "Prometheus", dir: "prometheus", programs: []string{"prometheus", "promtool"},
		fromPackages: finder.unpackDebian, manager: "apt-get",
	}, []release{{
		url:  folder + "/prometheus-" + version + "." + runtime.GOOS + "-" + runtime.GOARCH + ".tar.gz",
		sums: folder + "/sha256sums.txt",
	}}).find(context.Background())
})

// unpackDebian needs no root: apt keeps its lists under prefix, and nothing is installed.
func (f finder) unpackDebian(ctx context.Context, prefix string) error {
	work, bin := filepath.Join(prefix, "apt"), filepath.Join(prefix, "bin")
	if err := os.MkdirAll(filepath.Join(work, "lists", "partial"), 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(work)
	// Later releases have promtool in a package of its own.
	script := exec.CommandContext(ctx, "sh", "-ec", `
		apt() { apt-get -qq -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" "$@"; }
		apt update
		for program; do
			test -e "usr/bin/$program" || { apt download "$program"; dpkg-deb --extract "$program"_*.deb .; }
		done`, "sh")
	script.Args, script.Dir = append(script.Args, f.programs...), work
	if out, err := script.CombinedOutput(); err != nil {
		return errors.Annotate(err, string(bytes.TrimSpace(out)))
	}
	return os.Rename(filepath.Join(work, "usr", "bin"), bin)
}
