package charms_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/pki"
)

// silent is a control plane whose databags the tests write by hand.
var silent = juju.MustParseCharm(`
name: cp
provides:
  kube-control: {interface: kube-control}
  tokens: {interface: tokens}
  cni: {interface: kubernetes-cni, scope: container}
  cos-agent: {interface: cos_agent}
requires:
  certificates: {interface: tls-certificates}
  lb: {interface: loadbalancer}
`).With(func(*juju.Context) error { return nil })

func relate(t *testing.T, endpoint string, other *juju.Charm, otherEndpoint string) (*juju.Model, *juju.Relation) {
	m := juju.NewModel(t, juju.Options{})
	m.Deploy("cp", silent, 2)
	if app := m.Deploy("other", other, 0); !other.Meta.Subordinate {
		app.AddUnit()
	}
	r := m.Relate("cp:"+endpoint, "other:"+otherEndpoint)
	m.Settle()
	return m, r
}

func control(creds string) juju.Bag {
	return juju.Bag{
		"api-endpoints": `["https://[2001:db8::1]:6443"]`, "cluster-tag": "tag", "creds": creds, "default-cni": `""`,
		"domain": "cluster.local", "enable-kube-dns": "True", "has-xcp": "false", "port": "53", "registry-location": "registry.example",
		"labels": `["a.example/b="]`, "taints": `["a:NoSchedule", "b=c:NoExecute"]`,
	}
}

func creds(user, kubelet string) string {
	return fmt.Sprintf(`{%q: {"client_token": "c", "kubelet_token": %q, "proxy_token": "p", "scope": "other/0"}}`, user, kubelet)
}

func TestOneBadValueHidesEverything(t *testing.T) {
	good := control("{}")
	_, err := charms.ParseControl(good)
	require.NoError(t, err)
	for key, values := range map[string][]string{
		"api-endpoints":   {"", "null", `["192.0.2.1:6443"]`, "https://192.0.2.1"},
		"cluster-tag":     {""},
		"default-cni":     {"", "calico", "null"},
		"enable-kube-dns": {"", "maybe"},
		"has-xcp":         {"", "True"},
		"port":            {"", "dns"},
		"labels":          {`["a"]`, `["a=b c"]`, "null"},
		"taints":          {`["a=b"]`, "null"},
		"creds": {
			"", "null", `{"u": null}`, `{"u": {"client_token": "", "kubelet_token": "", "scope": ""}}`,
			`{"u": {"client_token": null, "kubelet_token": "", "proxy_token": "", "scope": ""}}`,
		},
	} {
		for _, value := range values {
			bad := maps.Clone(good)
			bad[key] = value
			_, err := charms.ParseControl(bad)
			assert.ErrorContains(t, err, key, "%s=%s", key, value)
		}
	}
}

func TestAWorkerRestartsOnAnyChangeAndKeepsItsTokensThroughBadData(t *testing.T) {
	workers := charms.NewWorker()
	m, r := relate(t, "kube-control", workers.Charm(), "kube-control")
	w, leader := workers.Of(m.Unit("other/0")), m.Unit("cp/0")
	assert.Equal(t, "system:node:"+w.Hostname, r.UnitBag(w.Unit)["kubelet_user"], "it asks before it has valid data")

	r.SetUnitBag(leader, control(creds(w.User(), "k")))
	m.UpdateStatus()
	assert.Equal(t, charms.Tokens{Kubelet: "k", Proxy: "p", Client: "c"}, w.Tokens)
	assert.Equal(t, 1, w.Restarts)

	r.SetUnitBag(m.Unit("cp/1"), juju.Bag{"unrelated": "1"})
	m.Settle()
	assert.Equal(t, 2, w.Restarts)

	r.SetUnitBag(leader, juju.Bag{"creds": ""})
	m.Settle()
	assert.EqualError(t, w.Waiting, "creds is missing")
	assert.Equal(t, token.Value("k"), w.Kubelet)
	assert.Equal(t, 2, w.Restarts)

	w.Ask(juju.Bag{"auth_group": "", "kubelet_user": "admin"})
	m.UpdateStatus()
	assert.Equal(t, "admin", r.UnitBag(w.Unit)["kubelet_user"])
	assert.NotContains(t, r.UnitBag(w.Unit), "auth_group")
}

func TestAStaleCopyOfCredsWinsAtTimes(t *testing.T) {
	workers := charms.NewWorker()
	m, r := relate(t, "kube-control", workers.Charm(), "kube-control")
	w := workers.Of(m.Unit("other/0"))
	r.SetUnitBag(m.Unit("cp/0"), control(creds(w.User(), "new")))
	r.SetUnitBag(m.Unit("cp/1"), control(creds(w.User(), "stale")))
	m.Settle()
	first := w.Kubelet
	w.Exec("config-changed")
	assert.NotEqual(t, first, w.Kubelet)
	assert.Equal(t, []string{"creds"}, w.Conflicts)
}

func TestAClientFollowsASecretButNotSecretChanged(t *testing.T) {
	clients := charms.NewClient()
	m, r := relate(t, "kube-control", clients.Charm(), "kube-control")
	w, leader := clients.Of(m.Unit("other/0")), m.Unit("cp/0")
	content := juju.Bag{"client-token": "one", "kubelet-token": "one", "proxy-token": "one"}
	var uri string
	onLeader := func(code func(*hooktool.Client) error) {
		require.NoError(t, leader.ExecFunc(func(c *juju.Context) error { return code(c.Client()) }).Err)
		m.Settle()
	}
	onLeader(func(c *hooktool.Client) (err error) {
		uri, err = c.AddSecret("l", content)
		return err
	})
	r.SetUnitBag(leader, control(`{"other/0": {"client_token": "", "kubelet_token": "", "proxy_token": "", "scope": "", "secret-id": "`+uri+`"}}`))
	m.Settle()
	assert.Equal(t, 1, w.SecretErrors)

	onLeader(func(c *hooktool.Client) error { return c.GrantSecret(uri, hooktool.RelationID{N: r.ID}, w.Name) })
	m.UpdateStatus()
	assert.Equal(t, token.Value("one"), w.Client)

	content["client-token"] = "two"
	onLeader(func(c *hooktool.Client) error { return c.SetSecret(uri, "l", content) })
	assert.Equal(t, token.Value("one"), w.Client)
	r.SetUnitBag(leader, juju.Bag{"nudge": "1"})
	m.Settle()
	assert.Equal(t, token.Value("two"), w.Client)
}

func TestAWorkerAsksForMetricsOnlyOnceSpokenTo(t *testing.T) {
	workers := charms.NewWorker()
	m, r := relate(t, "tokens", workers.Charm(), "tokens")
	w := workers.Of(m.Unit("other/0"))
	assert.NotContains(t, r.UnitBag(w.Unit), "requests")
	r.SetUnitBag(m.Unit("cp/0"), juju.Bag{"tokens": "{}"})
	m.Settle()
	assert.JSONEq(t, `{"system:cos:`+w.Hostname+`": "system:cos"}`, r.UnitBag(w.Unit)["requests"])
	r.SetUnitBag(m.Unit("cp/0"), juju.Bag{"tokens": `{"system:cos:` + w.Hostname + `": "m"}`})
	m.Settle()
	assert.Equal(t, token.Value("m"), w.Metrics)
}

func TestEasyRSAIssuesAgainOnlyForANewSetOfNames(t *testing.T) {
	ca, err := pki.NewCA("test")
	require.NoError(t, err)
	m, r := relate(t, "certificates", (&charms.EasyRSA{CA: ca}).Charm(), "client")
	issued := func(sans string) string {
		r.SetUnitBag(m.Unit("cp/0"), juju.Bag{"common_name": "cp", "sans": sans})
		m.Settle()
		return r.UnitBag(m.Unit("other/0"))["cp_0.server.cert"]
	}
	first := issued(`["a", "b"]`)
	assert.Contains(t, first, "BEGIN CERTIFICATE")
	assert.Equal(t, first, issued(`["b", "a"]`))
	assert.NotEqual(t, first, issued(`["a"]`))

	r.SetUnitBag(m.Unit("cp/0"), juju.Bag{"client_cert_requests": `{"me": {}}`})
	assert.ErrorContains(t, m.Unit("other/0").Step().Err, "has no sans")
}

func TestCalicoWaitsForTheKubeconfig(t *testing.T) {
	m, r := relate(t, "cni", (&charms.Calico{CIDR: "192.168.0.0/16"}).Charm(), "cni")
	calico := m.Unit("other/0")
	assert.NotContains(t, r.UnitBag(calico), "cidr")
	r.SetUnitBag(calico.Principal(), juju.Bag{"kubeconfig-hash": "ab"})
	m.Settle()
	assert.Equal(t, "192.168.0.0/16", r.UnitBag(calico)["cidr"])
	assert.NotContains(t, r.UnitBag(m.Unit("other/1")), "cidr")
}

func TestTheBalancerAnswersOnlyAValidRequestWithAVersion(t *testing.T) {
	balancer := &charms.LoadBalancer{Address: "192.0.2.9"}
	m, r := relate(t, "lb", balancer.Charm(), "lb-consumers")
	request := func(more string) string {
		return `{"id": "1", "name": "n", "protocol": "tcp", "port_mapping": {"443": 6443}, "sent_hash": "h"` + more + "}"
	}
	cp, other := m.Application("cp"), m.Application("other")
	r.SetAppBag(cp, juju.Bag{"request_good": request(""), "request_null": request(`, "backends": null`), "request_odd": request(`, "odd": 1`), "request_bare": "{}"})
	m.Settle()
	assert.Equal(t, juju.Bag{"version": "1"}, r.AppBag(other))

	r.SetAppBag(cp, juju.Bag{"version": "1"})
	m.Settle()
	assert.JSONEq(t, `{"address": "192.0.2.9", "error": null, "error_fields": {}, "error_message": null, "received_hash": "h"}`, r.AppBag(other)["response_good"])
	assert.Len(t, r.AppBag(other), 2)
	assert.Len(t, balancer.Skipped, 3)
}

func TestGrafanaAgentRefusesNullForARequiredMember(t *testing.T) {
	agent := &charms.GrafanaAgent{}
	m, r := relate(t, "cos-agent", agent.Charm(), "cos-agent")
	unit := m.Unit("other/0")
	const config = `{"metrics_alert_rules": {}, "log_alert_rules": {}, "metrics_scrape_jobs": [{"job_name": "j"}], "log_slots": [], "dashboards": %s}`
	r.SetUnitBag(unit.Principal(), juju.Bag{"config": fmt.Sprintf(config, "[]")})
	m.Settle()
	assert.Equal(t, "j", agent.Configs[unit.Principal().Name].ScrapeJobs[0].Name)
	r.SetUnitBag(unit.Principal(), juju.Bag{"config": fmt.Sprintf(config, "null")})
	assert.ErrorContains(t, unit.Step().Err, "required members")
}
