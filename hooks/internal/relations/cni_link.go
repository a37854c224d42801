package relations

import (
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
)

const (
	cniConfDir = "/etc/cni/net.d"
	// defaultCNILink sorts before every plugin's own file, and a runtime takes the first.
	defaultCNILink = "01-default"
)

// linkDefaultCNI makes file the one that the runtime reads, or with "" leaves
// the choice to the runtime. It removes only links.
func linkDefaultCNI(h *host.Host, file string) error {
	dir, link := h.Path(cniConfDir), ""
	// A file of the link's own name is the default already.
	if file != "" && !strings.HasPrefix(file, defaultCNILink+".") {
		link = defaultCNILink + path.Ext(file)
		if err := replaceLink(h, path.Join(dir, link), file); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); name != link && entry.Type() == fs.ModeSymlink && strings.HasPrefix(name, defaultCNILink+".") {
			if _, err := h.Remove(path.Join(cniConfDir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// replaceLink points link at target in one step, unless it does already.
func replaceLink(h *host.Host, link, target string) error {
	if current, err := os.Readlink(link); err == nil && current == target {
		return nil
	}
	dir := path.Dir(link)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	temp := path.Join(dir, "."+path.Base(link)+".new")
	if err := os.RemoveAll(temp); err != nil {
		return err
	}
	if err := os.Symlink(target, temp); err != nil {
		return err
	}
	if err := os.Rename(temp, link); err != nil {
		return err
	}
	h.Changed("made %s the default network", target)
	return nil
}
