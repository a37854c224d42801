package service_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/service"
)

func TestAContainerSetsNothingAndShowsTheKubeletWhatItWants(t *testing.T) {
	m := newMachine(t)
	h, setting := m.Host, "/proc/sys/kernel/panic"
	write(t, h, "/run/systemd/container", "lxc")
	write(t, h, "/etc/fstab", "LABEL=root / ext4 defaults 0 1")
	write(t, h, setting, "0")
	hook := func() string {
		require.NoError(t, service.SetSysctls(h, map[string]string{"kernel.panic": "5", "net.ipv4.conf.all.forwarding": "1"}))
		shown, err := h.ReadFile(setting)
		require.NoError(t, err)
		return string(shown)
	}
	assert.Equal(t, "10", hook())
	require.NoError(t, os.WriteFile(h.Path(setting), []byte("5\n"), 0o600)) // As sysctl --write does.
	assert.Equal(t, "10", hook())
	h.OnChange = func(what string) { t.Errorf("an idle hook %s", what) }
	hook()

	assert.Len(t, m.Calls(), 6)
	assert.NotContains(t, strings.Join(m.Calls(), "\n"), "sysctl --")
	fstab, err := h.ReadFile("/etc/fstab")
	require.NoError(t, err)
	lines := strings.Split(strings.TrimSpace(string(fstab)), "\n")
	assert.Len(t, lines, 7)
	assert.Subset(t, lines, []string{"LABEL=root / ext4 defaults 0 1", h.Path("/root/cdk/lxd-kernel-params/kernel.panic") + " " + h.Path(setting) + " none bind"})
}
