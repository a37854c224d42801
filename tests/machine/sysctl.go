package machine

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// sysctlTrees are the directories of /proc/sys. Any key under one is taken to exist.
var sysctlTrees = []string{"abi", "debug", "dev", "fs", "kernel", "net", "user", "vm"}

// sysctl records the settings of a file. Like the real one, it applies those
// that it can before it fails. In a container, only net can be set.
func (m *Machine) sysctl(args []string) (string, error) {
	operands, flags, err := splitFlags(args, "--load")
	if err != nil {
		return "", err
	}
	path := flags["--load"]
	if len(operands) > 0 || !m.contains(path) {
		return "", exit(1, "sysctl: this machine takes only --load=FILE, with a file under its root")
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return "", exit(255, "sysctl: cannot open %q: No such file or directory", path)
	}
	var first error
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		key, value, assigns := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		tree, _, _ := strings.Cut(strings.ReplaceAll(key, "/", "."), ".")
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case !assigns:
			first = cmp.Or(first, exit(1, "sysctl: %s: invalid syntax", path))
		case !slices.Contains(sysctlTrees, tree):
			first = cmp.Or(first, exit(1, "sysctl: cannot stat /proc/sys/%s: No such file or directory", strings.ReplaceAll(key, ".", "/")))
		case tree != "net" && m.Host.InContainer():
			first = cmp.Or(first, exit(1, "sysctl: permission denied on key %q", key))
		default:
			m.sysctls[key] = strings.TrimSpace(value)
		}
	}
	return "", first
}

// Sysctl returns the value that a kernel setting was given, or "".
func (m *Machine) Sysctl(key string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sysctls[key]
}
