package proxy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/lib/proxy"
)

const squid = "http://ann:hunter2@squid.corp.test:3128"

func read(env map[string]string) proxy.Settings {
	return proxy.FromEnv(func(name string) string { return env[name] })
}

func TestOnlyWhatLiesOutsideTheClusterGoesThroughTheProxy(t *testing.T) {
	t.Parallel()
	model := read(map[string]string{"JUJU_CHARM_HTTPS_PROXY": squid, "JUJU_CHARM_NO_PROXY": "127.0.0.1, .lab.test,198.51.100.0/24"})
	called := "https://203.0.113.7/realm https://[2001:db8::7]:8443 https://203.0.113.200 " +
		"https://10.0.0.5:32000 https://198.51.100.1 https://192.0.2.9 https://203.0.113.9.example"
	program := read(model.Within([]string{".svc", "etcd-0.corp.test", "192.0.2.0/24"}, called).Environment())

	for _, host := range []string{"idp.corp.test", "203.0.113.7", "203.0.113.200", "[2001:db8::7]:8443", "203.0.113.9.example"} {
		assert.Equal(t, squid, program.For("https://"+host), host)
	}
	for _, host := range []string{
		"localhost", "127.0.0.1:5001", "[::1]", "etcd-0.corp.test:2379", "hook.tools.svc", "git.lab.test",
		"10.0.0.5:10250", "198.51.100.1", "192.0.2.9", "203.0.113.6", "203.0.113.8", "203.0.113.9", "8.8.8.8", "[2001:db8::6]", "[fd00::1]",
	} {
		assert.Empty(t, program.For("https://"+host), host)
	}
	assert.Empty(t, program.For("http://idp.corp.test"), "the model has no proxy for HTTP")
}

func TestWithoutAProxyThereIsNothingToSet(t *testing.T) {
	t.Parallel()
	model := read(map[string]string{"JUJU_CHARM_NO_PROXY": "127.0.0.1,localhost,::1"})
	assert.NoError(t, model.Check())
	assert.Empty(t, model.Within([]string{".svc"}, "").Environment())
}

func TestThousandsOfListedAddressesCostNothing(t *testing.T) {
	t.Parallel()
	model := read(map[string]string{"https_proxy": "squid:3128", "no_proxy": strings.Repeat("10.1.2.3,", 10000)})
	assert.NoError(t, model.Check())
	assert.Equal(t, "0.0.0.0/0,::/0,localhost", model.Within(nil, "").Environment()["NO_PROXY"])
	assert.ErrorContains(t, read(map[string]string{"https_proxy": squid, "no_proxy": strings.Repeat("a.example,", 10000)}).Check(), "64 KiB")
}

func TestABadProxyIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for _, bad := range []string{
		"http://ann:hunter2%@squid", "http://ann:hunter2#@squid", "http://ann:1/hunter2@squid", "ftp://ann:hunter2@squid",
		"http://ann:hunter2@", squid + "\nLD_PRELOAD=x",
	} {
		settings := read(map[string]string{"JUJU_CHARM_HTTPS_PROXY": bad})
		err := settings.Check()
		assert.ErrorContains(t, err, "the model's https-proxy", bad)
		assert.NotContains(t, fmt.Sprint(err, settings), "hunter2")
	}
}
