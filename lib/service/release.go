package service

import (
	"io/fs"
	"maps"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/state"
)

var installedRelease = state.Named[Release]("installed.json")

// Release is a set of Kubernetes binaries: a channel of the snaps, or what was
// unpacked from a tarball. The zero value is none.
type Release struct {
	Channel string `json:"channel,omitempty"`
	// Digests holds the SHA-256 of each unpacked binary.
	Digests map[Name]string `json:"digests,omitempty"`
	// Version is that of the unpacked binaries, such as 1.34.3.
	Version string `json:"version,omitempty"`
	// paths holds where a joined node's image has each binary.
	paths map[Name]string
}

// source is how a release's services are installed and defined.
type source interface {
	install(h *host.Host, refresh bool) error
	version(h *host.Host) (string, error)
	binary(Name) string
	unit(Name) string
	// definition is the service's unit file or drop-in.
	definition(h *host.Host, name Name, args []string) File
	// setArgs hands over arguments that the definition does not hold, and
	// reads names the files in which they end up.
	setArgs(h *host.Host, name Name, args []string) error
	reads(Name) []string
}

func (r Release) source() source {
	if r.Channel != "" {
		return snaps{r.Channel}
	}
	return tarball(r)
}

// IsZero reports whether there are no binaries.
func (r Release) IsZero() bool { return r.Channel == "" && len(r.Digests) == 0 }

// Equal reports whether two releases have the same binaries.
func (r Release) Equal(other Release) bool {
	return fullChannel(r.Channel) == fullChannel(other.Channel) && maps.Equal(r.Digests, other.Digests)
}

// Minor returns the release's major and minor version, such as 1.34, or the
// name of a track that has none.
func (r Release) Minor() string {
	version := r.Version
	if r.Channel != "" {
		version, _, _ = strings.Cut(fullChannel(r.Channel), "/")
	}
	parts := strings.Split(version, ".")
	return strings.Join(parts[:min(2, len(parts))], ".")
}

// MinorsAhead returns by how many minor versions r is newer than other. It is
// negative for an older one, and 0 if either is a track with no number.
func (r Release) MinorsAhead(other Release) int {
	from, fromOK := MinorNumber(other.Minor())
	to, toOK := MinorNumber(r.Minor())
	if !fromOK || !toOK {
		return 0
	}
	return to - from
}

// MinorNumber returns 34 for "1.34", and false for a track with no number.
func MinorNumber(version string) (int, bool) {
	minor, err := strconv.Atoi(strings.TrimPrefix(version, "1."))
	return minor, err == nil
}

// OldestMinor is the oldest Kubernetes 1.x that takes Muster's flags and objects.
const OldestMinor = 29

// TooOld reports whether a version such as "1.28" is before OldestMinor. A
// track with no number is not.
func TooOld(version string) bool {
	minor, ok := MinorNumber(version)
	return ok && minor < OldestMinor
}

// Unit returns the systemd unit that runs a service of this release.
func (r Release) Unit(name Name) string { return r.source().unit(name) }

// Installed returns the release that the services run from. Before Muster has
// installed one, that is whatever snaps the stock charm left, or none.
func (m *Manager) Installed() (Release, error) {
	switch r, err := installedRelease.Load(m.host); {
	case err == nil:
		return r, nil
	case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errors.NotValid):
		return r, errors.Annotate(err, "cannot tell which Kubernetes is installed")
	case !m.units[snaps{}.unit(APIServer)].loaded:
		return Release{}, nil
	}
	listed, err := listSnaps(m.host)
	return Release{Channel: listed[APIServer].channel}, err
}

// Install makes r the installed release. With refresh, snaps already on its
// channel take that channel's newest revision. snapd restarts the services
// whose snaps it changes; those of a tarball change at their next Ensure.
func (m *Manager) Install(r Release, refresh bool) error {
	if err := r.source().install(m.host, refresh); err != nil {
		return err
	}
	if err := installedRelease.Save(m.host, r); err != nil {
		return err
	}
	return m.Refresh()
}

// Recorded reports whether Install has ever finished.
func (m *Manager) Recorded() bool { return installedRelease.Exists(m.host) }

// RunsUnpacked reports whether the installed release came from a tarball.
func RunsUnpacked(h *host.Host) bool { return len(installedRelease.Get(h).Digests) > 0 }

// Version returns the Kubernetes version of an installed release.
func (m *Manager) Version(r Release) (string, error) { return r.source().version(m.host) }
