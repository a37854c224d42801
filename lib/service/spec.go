// Package service keeps a unit's daemons running with the configuration that
// they should have, and restarts one only when that has changed.
package service

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
)

// Name is a service's name, which is also that of its binary and its snap.
type Name string

// The Kubernetes services, and the client that comes with them.
const (
	APIServer         Name = "kube-apiserver"
	ControllerManager Name = "kube-controller-manager"
	Scheduler         Name = "kube-scheduler"
	Kubelet           Name = "kubelet"
	Proxy             Name = "kube-proxy"
	Kubectl           Name = "kubectl"
)

// Daemons returns the Kubernetes services in the order in which they start.
func Daemons() []Name { return []Name{APIServer, ControllerManager, Scheduler, Kubelet, Proxy} }

// Programs returns every binary of a release.
func Programs() []Name { return append(Daemons(), Kubectl) }

// File is a file as it should be. With no data, it should not exist.
type File struct {
	Path string
	Data []byte
	Mode fs.FileMode
}

// Private returns a file that only its owner may read.
func Private(path string, data []byte) File { return File{path, data, 0o600} }

// Public returns a file that anyone may read.
func Public(path string, data []byte) File { return File{path, data, 0o644} }

func (f File) holds(h *host.Host) bool {
	if len(f.Data) == 0 {
		return !h.Exists(f.Path)
	}
	return h.Holds(f.Path, f.Data, f.Mode)
}

// WriteFiles makes the files as they should be, in order.
func WriteFiles(h *host.Host, files ...File) error {
	for _, f := range files {
		var err error
		if len(f.Data) == 0 {
			_, err = h.Remove(f.Path)
		} else {
			_, err = h.WriteFile(f.Path, f.Data, f.Mode)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Flags are command-line flags by name, without dashes.
type Flags map[string]string

// Extra holds the operator's flags. One with several values is repeated, and
// the service decides whether they add up or the last one counts.
type Extra map[string][]string

// Args returns the flags as arguments, sorted by name.
func (e Extra) Args() []string {
	args := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e)) {
		for _, value := range e[name] {
			args = append(args, "--"+name+"="+value)
		}
	}
	return args
}

// Spec is everything that a service reads when it starts.
type Spec struct {
	Name  Name
	Flags Flags
	// Extra overrides Flags.
	Extra Extra
	// Env holds the service's environment variables, which only root can read.
	Env map[string]string
	// Files are written for the service.
	Files []File
	// Unsaved are written before Files, and are no part of a Spec that is kept for later.
	Unsaved []File `json:"-"`
	// Reads are the files that the service reads but something else writes.
	Reads []string
}

// Args returns the service's arguments.
func (s Spec) Args() []string {
	flags := Extra{}
	for name, value := range s.Flags {
		flags[name] = []string{value}
	}
	maps.Copy(flags, s.Extra)
	return flags.Args()
}

// setup is a set of inputs that takes effect through one step, such as a
// restart. Its stamp is a digest of them, kept on disk only while they are
// known to be in effect. So a hook that is killed at any point leaves the step
// due, even if the inputs then change back.
type setup struct {
	name  string
	facts []string
	files []File
	reads []string
}

func stampPath(name string) string { return host.StateDir + "/applied/" + name }

func (s setup) stamp(h *host.Host) File {
	digest := sha256.New()
	add := func(name string, data []byte) {
		_, _ = fmt.Fprintf(digest, "%q %d %s", name, len(data), data)
	}
	for _, fact := range s.facts {
		add(fact, nil)
	}
	for _, f := range s.files {
		if len(f.Data) > 0 {
			add(f.Path, f.Data)
		}
	}
	for _, path := range s.reads {
		data, _ := h.ReadFile(path) // A missing file is an input like any other.
		add(path, data)
	}
	return Private(stampPath(s.name), fmt.Appendf(nil, "%x\n", digest.Sum(nil)))
}

func (s setup) current(h *host.Host) bool {
	return s.stamp(h).holds(h) && !slices.ContainsFunc(s.files, func(f File) bool { return !f.holds(h) })
}

func (s setup) apply(h *host.Host, takeEffect func() error) error {
	if _, err := h.Remove(stampPath(s.name)); err != nil {
		return err
	}
	if err := WriteFiles(h, s.files...); err != nil {
		return err
	}
	if err := takeEffect(); err != nil {
		return errors.Annotatef(err, "cannot apply the configuration of %s", s.name)
	}
	return WriteFiles(h, s.stamp(h))
}
