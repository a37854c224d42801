package service

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
)

const (
	sysctlFile = "/etc/sysctl.d/50-kubernetes-charm.conf"
	fstab      = "/etc/fstab"
	// maskDir is the stock charms' too, so a worker in the same container agrees with Muster.
	maskDir = host.CDKDir + "/lxd-kernel-params/"
)

// kubeletSysctls are the kernel settings without which the kubelet does not start.
var kubeletSysctls = map[string]string{
	"vm.overcommit_memory": "1", "vm.panic_on_oom": "0", "kernel.panic": "10", "kernel.panic_on_oops": "1",
	"kernel.keys.root_maxkeys": "1000000", "kernel.keys.root_maxbytes": "25000000",
}

// SetSysctls applies kernel settings, now and at boot. A container's kernel is
// not its own, so there it applies none, and shows the kubelet those that it wants.
func SetSysctls(h *host.Host, settings map[string]string) error {
	if h.InContainer() {
		return maskSysctls(h)
	}
	var text []byte
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		text = fmt.Appendf(text, "%s = %s\n", key, settings[key])
	}
	s := setup{name: "sysctl", files: []File{Public(sysctlFile, text)}}
	if s.current(h) {
		return nil
	}
	return s.apply(h, func() error {
		if len(text) == 0 {
			return nil
		}
		_, err := h.Run("sysctl", "--load="+h.Path(sysctlFile))
		return err
	})
}

func maskSysctls(h *host.Host) error {
	mounts, err := h.ReadFile(fstab)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errors.Annotatef(err, "cannot read %s", fstab)
	}
	for _, key := range slices.Sorted(maps.Keys(kubeletSysctls)) {
		mask, setting := maskDir+key, "/proc/sys/"+strings.ReplaceAll(key, ".", "/")
		if err := mountMask(h, mask, setting, []byte(kubeletSysctls[key])); err != nil {
			return errors.Annotatef(err, "cannot keep the kubelet from the host's %s", key)
		}
		if line := h.Path(mask) + " " + h.Path(setting) + " none bind"; !bytes.Contains(mounts, []byte(line)) {
			mounts = bytes.TrimLeft(fmt.Appendf(bytes.TrimRight(mounts, "\n"), "\n%s\n", line), "\n")
		}
	}
	return WriteFiles(h, Public(fstab, mounts), File{Path: sysctlFile})
}

func mountMask(h *host.Host, mask, setting string, value []byte) error {
	maskInfo, maskErr := os.Stat(h.Path(mask))
	settingInfo, settingErr := os.Stat(h.Path(setting))
	if maskErr == nil && settingErr == nil && os.SameFile(maskInfo, settingInfo) {
		if h.Holds(mask, value, maskInfo.Mode()) {
			return nil
		}
		h.Changed("wrote %s", mask)
		return os.WriteFile(h.Path(mask), value, maskInfo.Mode()) // In place: the mount would keep a file that was replaced.
	}
	if err := WriteFiles(h, Public(mask, value)); err != nil {
		return err
	}
	h.Changed("mounted %s over %s", mask, setting)
	_, err := h.Run("mount", "--bind", h.Path(mask), h.Path(setting))
	return err
}
