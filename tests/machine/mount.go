package machine

import (
	"os"
	"path/filepath"
)

// mount binds one file over another. A hard link shows the same file at both
// paths, and like a mount keeps the old one when the source is replaced.
func (m *Machine) mount(args []string) (string, error) {
	paths, flags, err := splitFlags(args, "--bind")
	if err != nil {
		return "", err
	}
	if flags["--bind"] == "" || len(paths) != 2 || !m.contains(paths[0]) || !m.contains(paths[1]) {
		return "", exit(1, "mount: this machine takes only --bind FILE FILE, with files under its root")
	}
	if err := os.MkdirAll(filepath.Dir(paths[1]), 0o755); err != nil {
		return "", err
	}
	if err := os.RemoveAll(paths[1]); err != nil {
		return "", err
	}
	if os.Link(paths[0], paths[1]) != nil {
		return "", exit(32, "mount: %s: special device %s does not exist.", paths[1], paths[0])
	}
	return "", nil
}
