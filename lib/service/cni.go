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
	portmap       = cniDir + "/portmap"
)

// HasCNIPlugins reports whether the reference plugins are installed, by Muster
// or anyone else.
func HasCNIPlugins(h *host.Host) bool { return h.Exists(portmap) }

// UnpackCNIPlugins installs the files at the top of a CNI plugins tarball, but
// none unless all of it can be read. A fault of the tarball's own matches
// resource.ErrCorrupt.
func UnpackCNIPlugins(h *host.Host, archive string) (Contents, error) {
	defer func() { _, _ = h.Remove(cniStagingDir) }()
	plugins := Contents{}
	err := resource.Walk(archive, func(name string, content io.Reader) (err error) {
		if path.Dir(name) == "." {
			plugins[path.Join(cniDir, name)], err = writeProgram(h, path.Join(cniStagingDir, name), content)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if plugins[portmap] == "" {
		return nil, resource.Corruptf("it has no portmap plugin")
	}
	for plugin := range plugins {
		if err := h.Move(path.Join(cniStagingDir, path.Base(plugin)), plugin); err != nil {
			return nil, err
		}
	}
	return plugins, nil
}
