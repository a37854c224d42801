package charms

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/juju/errors"
	"github.com/ulikunitz/xz"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/tests/juju"
)

var (
	calicoCharm = juju.MustParseCharm(`
name: calico
subordinate: true
requires:
  cni: {interface: kubernetes-cni, scope: container}
`)
	containerdCharm = juju.MustParseCharm(`
name: containerd
subordinate: true
requires:
  containerd: {interface: container-runtime, scope: container}
`)
	grafanaAgentCharm = juju.MustParseCharm(`
name: grafana-agent
subordinate: true
requires:
  cos-agent: {interface: cos_agent, scope: container}
`)
)

// Calico is the calico charm. It answers only once its principal has published
// kubeconfig-hash, so a principal that waits for the CIDR first never settles.
type Calico struct{ CIDR string }

// Charm returns the charm to deploy.
func (c *Calico) Charm() *juju.Charm {
	return calicoCharm.With(reconciling(func(h *hook) {
		for _, id := range h.relations("cni") {
			if merged, _ := merge(h.remotes(id), 0); merged["kubeconfig-hash"] != "" {
				h.publish(id, juju.Bag{"cidr": c.CIDR, "cni-conf-file": "10-calico.conflist"})
				h.setStatus(hooktool.Active, "Ready")
				return
			}
		}
		h.setStatus(hooktool.Waiting, "Waiting for Kubernetes config")
	}))
}

// ContainerdSocket is the socket that Containerd publishes.
const ContainerdSocket = "unix:///var/run/containerd/containerd.sock"

// Containerd is the containerd charm.
type Containerd struct {
	Nvidia bool
	// SandboxImage is the last one that a principal asked for.
	SandboxImage string
}

// Charm returns the charm to deploy.
func (c *Containerd) Charm() *juju.Charm {
	return containerdCharm.With(reconciling(func(h *hook) {
		for _, id := range h.relations("containerd") {
			h.publish(id, juju.Bag{"socket": encode(ContainerdSocket), "runtime": encode("remote"), "nvidia_enabled": strconv.FormatBool(c.Nvidia)})
			merged, _ := merge(h.remotes(id), 0)
			if image := merged["sandbox_image"]; image != "" && decode("sandbox_image", image, &c.SandboxImage) != nil {
				c.SandboxImage = image
			}
		}
	}))
}

// GrafanaAgent is the grafana-agent charm. A config that it cannot validate
// fails its hook.
type GrafanaAgent struct {
	// Configs holds the last config of each principal unit, by name.
	Configs map[string]AgentConfig
}

// AgentConfig is what a principal publishes on cos-agent.
type AgentConfig struct {
	MetricsAlertRules map[string]json.RawMessage `json:"metrics_alert_rules"`
	LogAlertRules     map[string]json.RawMessage `json:"log_alert_rules"`
	Dashboards        []Dashboard                `json:"dashboards"`
	ScrapeJobs        []ScrapeJob                `json:"metrics_scrape_jobs"`
	LogSlots          []string                   `json:"log_slots"`
}

// ScrapeJob is a Prometheus scrape config.
type ScrapeJob struct {
	Name          string `json:"job_name"`
	Scheme        string `json:"scheme"`
	MetricsPath   string `json:"metrics_path"`
	Authorization struct {
		Credentials string `json:"credentials"`
	} `json:"authorization"`
	StaticConfigs []struct {
		Targets []string          `json:"targets"`
		Labels  map[string]string `json:"labels"`
	} `json:"static_configs"`
	// text is the whole job, which is passed on to Prometheus as it came.
	text []byte
}

// UnmarshalJSON implements json.Unmarshaler.
func (j *ScrapeJob) UnmarshalJSON(text []byte) error {
	type fields ScrapeJob
	j.text = bytes.Clone(text)
	return json.Unmarshal(text, (*fields)(j))
}

// MarshalJSON implements json.Marshaler.
func (j ScrapeJob) MarshalJSON() ([]byte, error) { return j.text, nil }

// Dashboard is Grafana's.
type Dashboard struct {
	Title  string
	Panels []struct{ Targets []struct{ Expr string } }
}

// UnmarshalJSON reads JSON that is compressed with xz, and then in base64.
func (d *Dashboard) UnmarshalJSON(text []byte) error {
	type fields Dashboard
	var packed []byte
	if err := json.Unmarshal(text, &packed); err != nil {
		return err
	}
	unpacked, err := xz.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return json.NewDecoder(unpacked).Decode((*fields)(d))
}

// Charm returns the charm to deploy.
func (g *GrafanaAgent) Charm() *juju.Charm {
	g.Configs = map[string]AgentConfig{}
	return grafanaAgentCharm.With(reconciling(func(h *hook) {
		for _, id := range h.relations("cos-agent") {
			for _, r := range h.remotes(id) {
				if text := r.bag["config"]; text != "" {
					config, err := parseAgentConfig(text)
					h.must(err)
					g.Configs[r.unit] = config
				}
			}
		}
	}))
}

func parseAgentConfig(text string) (AgentConfig, error) {
	var c AgentConfig
	if err := decode("config", text, &c); err != nil {
		return AgentConfig{}, err
	}
	if c.MetricsAlertRules == nil || c.LogAlertRules == nil || c.Dashboards == nil || c.ScrapeJobs == nil || c.LogSlots == nil {
		return AgentConfig{}, errors.New("config lacks one of its five required members, or holds null for it")
	}
	return c, nil
}
