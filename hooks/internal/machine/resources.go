package machine

import (
	"fmt"
	"runtime"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/resource"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/state"
)

const (
	kubernetesResource = "kubernetes"
	cniResource        = "cni-plugins"
)

// resourceFiles are where each resource usually is on the operator's machine.
var resourceFiles = map[string]string{
	kubernetesResource: "./kubernetes-server-linux-" + runtime.GOARCH + ".tar.gz",
	cniResource:        "./dist/cni-plugins.tar.gz",
}

// unpacked is what came of a resource. It is kept on disk, so that only a hook
// which can follow `juju attach-resource` has to fetch and read the file.
type unpacked struct {
	// Digest is empty if the resource is missing or empty.
	Digest  string          `json:"digest,omitempty"`
	Fault   string          `json:"fault,omitempty"`
	Release service.Release `json:"release,omitzero"`
	// Programs are what was unpacked, and Stamp is theirs when they were last found intact.
	Programs service.Contents `json:"programs,omitempty"`
	Stamp    string           `json:"stamp,omitempty"`
}

// intact reads the programs only if something has touched them, or after a reboot.
func (got unpacked) intact(u *reactive.Unit) bool {
	if got.Digest != "" && len(got.Programs) == 0 {
		return false
	}
	return u.Env.Hook != "start" && got.Stamp == got.Programs.Stamp(u.Host) || got.Programs.Intact(u.Host)
}

var attached reactive.Result[service.Release]

// Attached gives the binaries of the kubernetes resource, which are none if it
// is missing or empty, or only the snaps will do.
func Attached(u *reactive.Unit) (service.Release, error) { return attached.Of(u) }

func unpackKubernetes(u *reactive.Unit, snapsOnly bool) error {
	if snapsOnly {
		// Another may be attached meanwhile, so it is fetched anew afterwards.
		return resourceRecord(kubernetesResource).Clear(u.Host)
	}
	got, err := unpackResource(u, kubernetesResource, func(archive string) (unpacked, error) {
		release, err := service.Unpack(u.Host, archive)
		return unpacked{Release: release, Programs: release.Contents()}, err
	})
	if err == nil {
		attached.Set(u, got.Release)
	}
	return err
}

func unpackCNIPlugins(u *reactive.Unit) error {
	_, err := unpackResource(u, cniResource, func(archive string) (unpacked, error) {
		plugins, err := service.UnpackCNIPlugins(u.Host, archive)
		return unpacked{Programs: plugins}, err
	})
	if err != nil || service.HasCNIPlugins(u.Host) {
		return err
	}
	if o, err := model.Options(u); err != nil || o.IgnoreMissingCNI {
		return err
	}
	return reactive.Blocked("missing %s resource: make cni-plugins && %s", cniResource, attachCommand(u, cniResource))
}

func resourceRecord(name string) state.Record[unpacked] {
	return state.Named[unpacked]("resources/" + name + ".json")
}

func attachCommand(u *reactive.Unit, name string) string {
	return fmt.Sprintf("juju attach-resource %s %s=%s", u.Env.Application(), name, resourceFiles[name])
}

// unpackResource returns what came of a resource, and unpacks it if it is new
// or what came of it is no longer intact. A corrupt one blocks until the next
// is attached; any other failure is tried again in the next hook.
func unpackResource(u *reactive.Unit, name string, unpack func(archive string) (unpacked, error)) (unpacked, error) {
	record := resourceRecord(name)
	got, err := record.Load(u.Host)
	known := err == nil && (got.Fault != "" || got.intact(u))

	if !known || model.CharmMayHaveChanged(u) {
		archive, digest, err := fetchResource(u, name)
		if err == nil && (!known || digest != got.Digest || got.Fault != "") {
			got = unpacked{}
			if digest != "" {
				got, err = unpack(archive)
			}
			got.Digest = digest
		}
		if errors.Is(err, resource.ErrCorrupt) {
			got.Fault, err = err.Error(), nil
		}
		if err != nil {
			_ = record.Clear(u.Host) // The failure itself is the one to report.
			return unpacked{}, err
		}
	}
	got.Stamp = got.Programs.Stamp(u.Host)
	if err := record.Save(u.Host, got); err != nil {
		return unpacked{}, err
	}
	if got.Fault != "" {
		return unpacked{}, reactive.Blocked("cannot use the %s resource: %s: %s", name, got.Fault, attachCommand(u, name))
	}
	return got, nil
}

// fetchResource returns a resource's file and its digest, which is empty if it
// is missing or empty. A failed download does not fail the hook, since tokens
// must keep flowing.
func fetchResource(u *reactive.Unit, name string) (archive, digest string, err error) {
	archive, err = u.Juju.Resource(name)
	switch {
	case err != nil:
		return "", "", reactive.Waiting("waiting for the %s resource: %v", name, err)
	case archive == "" && name == kubernetesResource && service.RunsUnpacked(u.Host):
		// A resource cannot be detached, but Juju answers so for one whose file it has lost.
		return "", "", reactive.Blocked("cannot find the %s resource that this unit runs from: %s", name, attachCommand(u, name))
	case archive == "":
		return "", "", nil
	}
	digest, err = resource.Digest(archive)
	return archive, digest, err
}
