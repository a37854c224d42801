// Package packer builds the .charm file and verifies it with Juju's own
// library. The same source and Go release give the same bytes.
package packer

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/juju/charm/v12"
	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/resource"
)

// BinaryPath is where the charm holds the muster binary.
const BinaryPath = "bin/muster"

// Juju always calls dispatch by a path with a slash in it.
const dispatch = "#!/bin/sh\nexec \"${0%/*}/" + BinaryPath + "\"\n"

var (
	architectures  = []string{"amd64", "arm64", "s390x"}
	ubuntuReleases = []string{"20.04", "22.04", "24.04"}
	sourceFiles    = []string{"metadata.yaml", "config.yaml", "actions.yaml", "lxd-profile.yaml", "LICENSE"}
	versionPattern = regexp.MustCompile(`^[-\w.+/]+$`)
)

// Config says what to build. Only Dist is required.
type Config struct {
	// Dist is the directory that receives the results.
	Dist string
	// Arch defaults to this machine's architecture.
	Arch string
	// Version defaults to what git describes, or "unknown" outside a clone.
	Version string
	// Unpacked, if set, is a directory that also receives the charm's files,
	// for Charmcraft to pack.
	Unpacked string
}

// Result names what Pack built.
type Result struct {
	Charm  string
	Binary string
	// EmptyResource is a tarball without entries, for resources that Juju insists on.
	EmptyResource string
	Version       string
	// Size is the charm's, in bytes.
	Size int
}

// Source returns the top of the source tree that the working directory is in.
func Source(ctx context.Context) (string, error) {
	dir, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}"))
	return dir, errors.Annotate(err, "cannot find Muster's source tree")
}

// Pack builds the charm from Source. An earlier charm in Dist is replaced only
// by one that has been verified.
func Pack(ctx context.Context, config Config) (Result, error) {
	arch := cmp.Or(config.Arch, runtime.GOARCH)
	if !slices.Contains(architectures, arch) {
		return Result{}, errors.Errorf("cannot pack for %q: choose one of %s", arch, strings.Join(architectures, ", "))
	}
	source, err := Source(ctx)
	if err != nil {
		return Result{}, err
	}
	version := config.Version
	if version == "" {
		version = describe(ctx, source)
	}
	if !versionPattern.MatchString(version) {
		return Result{}, errors.Errorf("cannot use version %q: use only letters, digits and -_.+/", version)
	}
	dist, err := filepath.Abs(config.Dist)
	if err != nil {
		return Result{}, errors.Annotate(err, "cannot find the directory to build in")
	}
	result := Result{Binary: filepath.Join(dist, "muster"), EmptyResource: filepath.Join(dist, "empty.tar.gz"), Version: version}
	if err := compile(ctx, source, result.Binary, arch, version); err != nil {
		return Result{}, err
	}
	archive, err := assemble(source, result.Binary, arch, version)
	if err != nil {
		return Result{}, errors.Annotate(err, "cannot assemble the charm")
	}
	meta, err := verify(archive)
	if err != nil {
		return Result{}, errors.Annotate(err, "cannot verify the charm")
	}
	result.Charm, result.Size = filepath.Join(dist, meta.Name+"_"+arch+".charm"), len(archive)
	if err := host.WriteAtomic(result.Charm, archive, 0o644); err != nil {
		return Result{}, err
	}
	if config.Unpacked != "" {
		if err := unpack(archive, config.Unpacked); err != nil {
			return Result{}, errors.Annotatef(err, "cannot unpack the charm into %s", config.Unpacked)
		}
	}
	return result, host.WriteAtomic(result.EmptyResource, resource.Empty(), 0o644)
}

func describe(ctx context.Context, source string) string {
	version, err := output(exec.CommandContext(ctx, "git", "-C", source, "describe", "--tags", "--always", "--dirty"))
	if err != nil {
		return "unknown"
	}
	return version
}

// compile builds a static, stripped binary that holds no trace of this machine.
func compile(ctx context.Context, source, binary, arch, version string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false",
		"-ldflags=-s -w -X main.version="+version, "-o", binary, "./charm/muster")
	cmd.Dir, cmd.Env = source, append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	_, err := output(cmd)
	return errors.Annotate(err, "cannot build muster")
}

// assemble lays the charm out in a temporary directory and zips it.
func assemble(source, binary, arch, version string) ([]byte, error) {
	stage, err := os.MkdirTemp("", "charm")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(stage)

	files := map[string][]byte{"dispatch": []byte(dispatch), "manifest.yaml": manifest(arch), "version": []byte(version)}
	if files[BinaryPath], err = os.ReadFile(binary); err != nil {
		return nil, err
	}
	for _, name := range sourceFiles {
		if files[name], err = os.ReadFile(filepath.Join(source, name)); err != nil {
			return nil, err
		}
	}
	for _, dir := range []string{"hooks", filepath.Dir(BinaryPath)} {
		if err := os.Mkdir(filepath.Join(stage, dir), 0o755); err != nil {
			return nil, err
		}
	}
	for name, content := range files {
		mode := os.FileMode(0o644)
		if name == "dispatch" || name == BinaryPath {
			mode = 0o755
		}
		if err := os.WriteFile(filepath.Join(stage, name), content, mode); err != nil {
			return nil, err
		}
	}
	dir, err := charm.ReadCharmDir(stage)
	if err != nil {
		return nil, err
	}
	// These lead straight to the binary, which takes the hook from its own name.
	for hook := range dir.Meta().Hooks() {
		if err := os.Symlink("../"+BinaryPath, filepath.Join(stage, "hooks", hook)); err != nil {
			return nil, err
		}
	}
	var archive bytes.Buffer
	err = dir.ArchiveTo(&archive)
	return archive.Bytes(), err
}

func manifest(arch string) []byte {
	text := []byte("bases:\n")
	for _, release := range ubuntuReleases {
		text = fmt.Appendf(text, "  - {name: ubuntu, channel: %q, architectures: [%s]}\n", release, arch)
	}
	return text
}

// output returns what cmd prints. If it fails, the error has its standard error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", errors.Errorf("%s: %v\n%s", cmd.Args[0], err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(out)), nil
}
