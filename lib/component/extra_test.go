package component_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/options"
)

func fileWith(t *testing.T, content string) []string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return []string{path}
}

func TestExtraArgsAddToOrDisplaceMustersFlags(t *testing.T) {
	const issuer = "https://kubernetes.default.svc"
	c, in := newCluster(t, t.TempDir())
	for _, test := range []struct {
		args options.Args
		flag string
		want []string
	}{
		{options.Args{"v": {"1"}}, "v", []string{"1"}},
		{options.Args{"feature-gates": {"A=true", "B=false"}}, "feature-gates", []string{"A=true", "B=false"}},
		{options.Args{"enable-admission-plugins": {"A,NodeRestriction", "B"}}, "enable-admission-plugins", []string{"NodeRestriction,A,B"}},
		{options.Args{"enable-admission-plugins": {""}}, "enable-admission-plugins", []string{"NodeRestriction"}},
		{options.Args{"disable-admission-plugins": {"NodeRestriction"}}, "enable-admission-plugins", []string{""}},
		{options.Args{"service-account-issuer": {"new", "old"}}, "service-account-issuer", []string{"new", "old", issuer}},
		{options.Args{"service-account-issuer": {issuer, "next"}}, "service-account-issuer", []string{issuer, "next"}},
		{options.Args{"service-account-key-file": {"/a"}}, "service-account-key-file", []string{"/a", c.Host.Path(host.ServiceAccountKey)}},
		{options.Args{"authorization-config": {"/a"}}, "authorization-mode", nil},
		{options.Args{"authentication-config": fileWith(t, "anonymous: {enabled: false}")}, "anonymous-auth", nil},
		{options.Args{"authentication-config": fileWith(t, "jwt: []")}, "anonymous-auth", []string{"false"}},
		{options.Args{"authentication-config": {t.TempDir()}}, "anonymous-auth", []string{"false"}},
	} {
		c.Options.APIServerArgs = test.args
		var got []string
		for _, arg := range apiServer(t, c, in).Args() {
			if value, ok := strings.CutPrefix(arg, "--"+test.flag+"="); ok {
				got = append(got, value)
			}
		}
		assert.Equal(t, test.want, got, "%v", test.args)
	}
}

func TestWhatWeakensOrDoesNothingIsNamed(t *testing.T) {
	for want, o := range map[string]options.Cluster{
		"admission plugin NodeRestriction":    {APIServerArgs: options.Args{"disable-admission-plugins": {"Priority,NodeRestriction"}}},
		"mode leaves out the Node":            {AuthorizationModes: []string{"RBAC"}},
		"AlwaysAllow":                         {AuthorizationModes: []string{"Node", "RBAC", "AlwaysAllow"}},
		"config leaves out the RBAC":          {APIServerArgs: options.Args{"authorization-config": fileWith(t, "authorizers: [{type: Node}]")}},
		"replaces the option":                 {APIServerArgs: options.Args{"authorization-config": {"/a"}}, AuthorizationModes: []string{"RBAC"}},
		"api-extra-args lets in anonymous":    {APIServerArgs: options.Args{"anonymous-auth": {"false", "True"}}},
		"kubelet-extra-args lets in":          {KubeletArgs: options.Args{"anonymous-auth": {"true"}}},
		"kubelet-extra-config turns off":      {KubeletConfig: options.ExtraConfig{"authorization": map[string]any{"mode": "AlwaysAllow"}}},
		"kubelet-extra-config lets in":        {KubeletConfig: options.ExtraConfig{"authentication": map[string]any{"anonymous": map[string]any{"enabled": true}}}},
		"kube-proxy ignores proxy-mode":       {ProxyArgs: options.Args{"proxy-mode": {"ipvs"}, "v": {"2"}}},
		"kube-scheduler ignores kube-api-qps": {SchedulerArgs: options.Args{"kube-api-qps": {"9"}, "v": {"2"}}},
	} {
		if o.AuthorizationModes == nil {
			o.AuthorizationModes = []string{"Node", "RBAC"}
		}
		lines := component.Cautions(o)
		require.Len(t, lines, 1, want)
		assert.Contains(t, lines[0], want)
	}
}
