package service

import (
	"io"
	"path"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/resource"
)

const (
	cniDir        = "/opt/cni/bin"
	cniStagingDir = "/opt/cni/.staging"
)

// HasCNIPlugins reports whether the reference plugins are installed, by Muster
// or anyone else.
func HasCNIPlugins(h *host.Host) bool { return h.Exists(cniDir + "/portmap") }

// UnpackCNIPlugins installs the files at the top of a CNI plugins tarball, but
// none unless all of it can be read. A fault of the tarball's own matches
// resource.ErrCorrupt.
func UnpackCNIPlugins(h *host.Host, archive string) error {
	defer func() { _, _ = h.Remove(cniStagingDir) }()
	names := map[string]bool{}
	err := resource.Walk(archive, func(name string, content io.Reader) error {
		if path.Dir(name) != "." {
			return nil
		}
		names[name] = true
		return h.WriteFrom(path.Join(cniStagingDir, name), content, 0o755)
	})
	if err != nil {
		return err
	}
	if !names["portmap"] {
		return resource.Corruptf("it has no portmap plugin")
	}
	for name := range names {
		if err := h.Move(path.Join(cniStagingDir, name), path.Join(cniDir, name)); err != nil {
			return err
		}
	}
	return nil
}
