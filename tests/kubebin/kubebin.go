// Package kubebin finds real Kubernetes, etcd, Prometheus and Vault programs for
// tests and the demo, and installs them in the user's cache if the machine has none.
package kubebin

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/juju/errors"
	"golang.org/x/sys/unix"
)

// Version is the release of Kubernetes that is installed when none is found.
const Version = "1.34.3"

// Kubernetes lists the programs of the server tarball that Muster runs.
var Kubernetes = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "kubectl"}

var programs = append([]string{"etcd", "etcdctl"}, Kubernetes...)

// Binaries holds absolute paths by program name.
type Binaries map[string]string

// Find returns the programs from the directory KUBE_BIN, else from PATH, else
// from the user's cache. It fills the cache from conda-forge if micromamba is
// there, else from the official releases, and reports that on standard error.
func Find() (Binaries, error) { return found() }

var found = sync.OnceValues(func() (Binaries, error) { return FindContext(context.Background()) })

// FindContext is Find with an installation that can be cancelled.
func FindContext(ctx context.Context) (Binaries, error) {
	return newFinder(kubernetesSuite, officialReleases(runtime.GOOS+"-"+runtime.GOARCH)).find(ctx)
}

// suite is programs that are installed together.
type suite struct {
	name string
	// dir is its directory in the cache.
	dir      string
	programs []string
	// fromPackages installs them under a prefix with the package manager called manager.
	fromPackages func(f finder, ctx context.Context, prefix string) error
	manager      string
}

var kubernetesSuite = suite{
	name: "Kubernetes " + Version + " and etcd", dir: "kube", programs: programs,
	fromPackages: fromConda("kubernetes-server="+Version, "kubernetes-client="+Version, "kubernetes-node="+Version, "etcd"),
	manager:      "micromamba",
}

func newFinder(s suite, releases []release) finder {
	return finder{
		suite:    s,
		explicit: os.Getenv("KUBE_BIN"),
		path:     filepath.SplitList(os.Getenv("PATH")),
		cacheDir: os.UserCacheDir,
		releases: releases,
		progress: os.Stderr,
	}
}

type finder struct {
	suite
	explicit string
	path     []string
	cacheDir func() (string, error)
	releases []release
	progress io.Writer
}

func (f finder) find(ctx context.Context) (Binaries, error) {
	if f.explicit != "" {
		bins, err := locate(f.programs, append([]string{f.explicit}, f.path...)...)
		return bins, errors.Annotatef(err, "cannot use KUBE_BIN=%s or PATH", f.explicit)
	}
	if bins, err := locate(f.programs, f.path...); err == nil {
		return bins, nil
	}
	bins, err := f.cached(ctx)
	if err != nil {
		return nil, errors.Errorf("cannot find or install %s: %v\n"+
			"Install %s, or put %s in one directory and set KUBE_BIN to it", f.name, err, f.manager, strings.Join(f.programs, ", "))
	}
	return bins, nil
}

// cached returns the programs in the cache, which it first fills if need be.
// The lock keeps test binaries that run side by side out of a half-made cache.
func (f finder) cached(ctx context.Context) (Binaries, error) {
	cache, err := f.cacheDir()
	if err != nil {
		return nil, err
	}
	prefix := filepath.Join(cache, "muster", f.dir)
	unlock, err := lock(prefix + ".lock")
	if err != nil {
		return nil, err
	}
	defer unlock()
	if bins, err := locate(f.programs, filepath.Join(prefix, "bin")); err == nil {
		return bins, nil
	}
	fmt.Fprintf(f.progress, "Installing %s in %s\n", f.name, prefix)
	bins, packagesErr := f.install(ctx, prefix, f.fromPackages)
	if packagesErr == nil {
		return bins, nil
	}
	if bins, err = f.install(ctx, prefix, finder.installReleases); err != nil {
		return nil, errors.Errorf("with %s: %v; from the official releases: %v", f.manager, packagesErr, err)
	}
	return bins, nil
}

// install fills a directory beside prefix and then renames it, so that an
// interrupted run never leaves half a program in the cache.
func (f finder) install(ctx context.Context, prefix string, fill func(finder, context.Context, string) error) (Binaries, error) {
	partial := prefix + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return nil, err
	}
	defer os.RemoveAll(partial)
	if err := fill(f, ctx, partial); err != nil {
		return nil, err
	}
	if err := os.RemoveAll(prefix); err != nil {
		return nil, err
	}
	if err := os.Rename(partial, prefix); err != nil {
		return nil, err
	}
	return locate(f.programs, filepath.Join(prefix, "bin"))
}

func fromConda(packages ...string) func(finder, context.Context, string) error {
	return func(f finder, ctx context.Context, prefix string) error {
		tool, err := locate([]string{"micromamba"}, f.path...)
		if err != nil {
			return err
		}
		args := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
		out, err := exec.CommandContext(ctx, tool["micromamba"], append(args, packages...)...).CombinedOutput()
		return errors.Annotatef(err, "micromamba failed: %s", strings.TrimSpace(string(out)))
	}
}

// locate finds each name in the first of dirs that has it.
func locate(names []string, dirs ...string) (Binaries, error) {
	bins := Binaries{}
	for _, name := range names {
		for _, dir := range dirs {
			path, err := filepath.Abs(filepath.Join(dir, name))
			if err != nil {
				return nil, err
			}
			if _, err := exec.LookPath(path); err == nil {
				bins[name] = path
				break
			}
		}
		if bins[name] == "" {
			return nil, errors.NotFoundf("program %s", name)
		}
	}
	return bins, nil
}

func lock(path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		file.Close()
		return nil, errors.Annotatef(err, "cannot lock %s", path)
	}
	return func() { file.Close() }, nil
}
