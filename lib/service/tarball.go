package service

import (
	"cmp"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/resource"
	"github.com/muster-charm/muster/templates"
)

const (
	// binaryDir keeps each unpacked binary in a directory named for its
	// content. A new tarball thus disturbs nothing that runs, and changes the
	// unit of only those services whose binary differs.
	binaryDir   = "/opt/muster/bin"
	stagingDir  = binaryDir + "/staging"
	tarballDir  = "kubernetes/server/bin"
	kubectlLink = "/usr/local/bin/kubectl"
)

// tarball runs the services from unpacked binaries, under Muster's own units.
type tarball Release

func (tarball) unit(name Name) string { return string(name) + ".service" }

func (t tarball) binary(name Name) string {
	return cmp.Or(t.paths[name], path.Join(binaryDir, t.Digests[name], string(name)))
}

func (tarball) reads(Name) []string { return nil }

func (t tarball) definition(h *host.Host, name Name, args []string) File {
	command := append([]string{h.Path(t.binary(name))}, args...)
	return Public(unitDir+t.unit(name), templates.KubernetesUnit(string(name), command))
}

func (tarball) setArgs(*host.Host, Name, []string) error { return nil }

func (t tarball) install(h *host.Host, _ bool) error { return h.Link(kubectlLink, t.binary(Kubectl)) }

func (t tarball) version(*host.Host) (string, error) { return t.Version, nil }

// unlinkKubectl removes the link to an unpacked kubectl, and leaves any other.
func unlinkKubectl(h *host.Host) error {
	if target, _ := os.Readlink(h.Path(kubectlLink)); !strings.HasPrefix(target, h.Path(binaryDir)) {
		return nil
	}
	_, err := h.Remove(kubectlLink)
	return err
}

// Unpack takes the binaries out of an official server tarball, beside any that
// are in use. A fault of the tarball's own matches resource.ErrCorrupt.
func Unpack(h *host.Host, archive string) (Release, error) {
	defer func() { _, _ = h.Remove(stagingDir) }()
	r := Release{Digests: map[Name]string{}}
	staged := func(name Name) string { return path.Join(stagingDir, string(name)) }

	err := resource.Walk(archive, func(file string, content io.Reader) error {
		name := Name(path.Base(file))
		if path.Dir(file) != tarballDir || !slices.Contains(Programs(), name) {
			return nil
		}
		digest, err := writeProgram(h, staged(name), content)
		r.Digests[name] = digest
		return err
	})
	if err != nil {
		return Release{}, err
	}
	for _, name := range Programs() {
		if r.Digests[name] == "" {
			return Release{}, resource.Corruptf("it has no %s/%s", tarballDir, name)
		}
	}
	if r.Version, err = binaryVersion(h, staged(APIServer)); err != nil {
		return Release{}, err
	}
	for _, name := range Programs() {
		if err := h.Move(staged(name), tarball(r).binary(name)); err != nil {
			return Release{}, err
		}
	}
	return r, nil
}

// binaryVersion also shows that the binary is one that this machine can run.
func binaryVersion(h *host.Host, binary string) (string, error) {
	out, err := h.Run(h.Path(binary), "--version")
	if err != nil {
		return "", resource.Corruptf("its %s does not run on this machine (%v)", APIServer, errors.Cause(err))
	}
	version, ok := strings.CutPrefix(strings.TrimSpace(string(out)), "Kubernetes v")
	if !ok {
		return "", resource.Corruptf("its %s gives no Kubernetes version", APIServer)
	}
	return version, nil
}

// Contents returns the release's own binaries, which are none for the snaps.
func (r Release) Contents() Contents {
	contents := Contents{}
	for name, digest := range r.Digests {
		contents[tarball(r).binary(name)] = digest
	}
	return contents
}

// Prune deletes the unpacked binaries that neither a service's unit nor one of
// these releases names.
func Prune(h *host.Host, keep ...Release) error {
	var named strings.Builder
	for _, name := range Daemons() {
		unit, _ := h.ReadFile(unitDir + tarball{}.unit(name)) // No unit names nothing.
		named.Write(unit)
	}
	for _, r := range keep {
		for _, digest := range r.Digests {
			named.WriteString(digest)
		}
	}
	for _, dir := range h.Glob(binaryDir + "/*") {
		if strings.Contains(named.String(), path.Base(dir)) {
			continue
		}
		if _, err := h.Remove(dir); err != nil {
			return err
		}
	}
	return nil
}
