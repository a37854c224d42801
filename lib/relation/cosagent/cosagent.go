// Package cosagent writes the cos_agent interface, which tells a subordinate
// Grafana agent what to scrape on this machine and what to alert on.
package cosagent

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"

	"github.com/juju/errors"
	"github.com/ulikunitz/xz"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/internal/wire"
	"github.com/muster-charm/muster/lib/token"
)

// Endpoint is the control plane's name for its side of the relation.
const Endpoint = "cos-agent"

// Config is what one unit asks of its agent.
type Config struct {
	Model, ModelUUID, Application string
	// Node and Cluster label every sample.
	Node, Cluster string
	// Token is sent to the targets that use TLS, and to no others.
	Token   token.Value
	Targets []Target
	Rules   []RuleGroup
	// Dashboards are each in Grafana's JSON.
	Dashboards [][]byte
}

// Target is a metrics page on localhost.
type Target struct {
	// Name is unique among a unit's targets.
	Name string
	// Job is the job label that dashboards select on. It defaults to Name.
	Job  string
	Port int
	Path string
	TLS  bool
	// ClusterWide says that the page is not about this node, and may name others.
	ClusterWide bool
}

type scrapeJob struct {
	Name          string         `json:"job_name"`
	Path          string         `json:"metrics_path"`
	Scheme        string         `json:"scheme"`
	TLS           *tlsConfig     `json:"tls_config,omitempty"`
	Authorization *authorization `json:"authorization,omitempty"`
	Static        []staticConfig `json:"static_configs"`
	Relabel       []relabel      `json:"relabel_configs"`
}

type tlsConfig struct {
	SkipVerify bool `json:"insecure_skip_verify"`
}

type authorization struct {
	Credentials string `json:"credentials"`
}

type staticConfig struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

type relabel struct {
	Label string `json:"target_label"`
	Value string `json:"replacement"`
}

// RuleFile is Prometheus's.
type RuleFile struct {
	Groups []RuleGroup `json:"groups" yaml:"groups"`
}

// RuleGroup is rules that are evaluated in order.
type RuleGroup struct {
	Name  string `json:"name" yaml:"name"`
	Rules []Rule `json:"rules" yaml:"rules"`
}

// Rule names either an alert or a series to record.
type Rule struct {
	Alert       string            `json:"alert,omitempty" yaml:"alert"`
	Record      string            `json:"record,omitempty" yaml:"record"`
	Expr        string            `json:"expr" yaml:"expr"`
	For         string            `json:"for,omitempty" yaml:"for"`
	Labels      map[string]string `json:"labels" yaml:"labels"`
	Annotations map[string]string `json:"annotations,omitempty" yaml:"annotations"`
}

// Bag returns the control plane's keys. Equal configurations give equal bytes.
func (c Config) Bag() (hooktool.Bag, error) {
	dashboards := [][]byte{}
	for _, dashboard := range c.Dashboards {
		packed, err := compress(dashboard)
		if err != nil {
			return nil, errors.Annotate(err, "cannot compress a dashboard")
		}
		dashboards = append(dashboards, packed)
	}
	jobs := make([]scrapeJob, len(c.Targets))
	for i, target := range c.Targets {
		jobs[i] = c.job(i, target)
	}
	return hooktool.Bag{"config": wire.JSON(struct {
		MetricsRules RuleFile    `json:"metrics_alert_rules"`
		LogRules     struct{}    `json:"log_alert_rules"`
		Dashboards   [][]byte    `json:"dashboards"` // in base64
		Jobs         []scrapeJob `json:"metrics_scrape_jobs"`
		LogSlots     [0]string   `json:"log_slots"`
	}{MetricsRules: c.rules(), Dashboards: dashboards, Jobs: jobs})}, nil
}

func compress(text []byte) ([]byte, error) {
	var packed bytes.Buffer
	// The default dictionary would cost a hook 8 MiB for each.
	w, err := xz.WriterConfig{DictCap: 1 << 15}.NewWriter(&packed)
	if err != nil {
		return nil, err
	}
	_, err = w.Write(text)
	err = cmp.Or(err, w.Close())
	return packed.Bytes(), err
}

func (c Config) job(index int, t Target) scrapeJob {
	job := scrapeJob{
		Name:   fmt.Sprintf("%s_%d_%s", c.Application, index, t.Name),
		Path:   t.Path,
		Scheme: "http",
		Static: []staticConfig{{
			Targets: []string{fmt.Sprintf("localhost:%d", t.Port)},
			Labels:  map[string]string{"node": c.Node, "cluster": c.Cluster},
		}},
		Relabel: []relabel{{"job", cmp.Or(t.Job, t.Name)}, {"instance", c.Node}, {"metrics_path", t.Path}},
	}
	if t.ClusterWide {
		// Prometheus would rename the samples' own node label to make way for this one.
		delete(job.Static[0].Labels, "node")
	}
	if t.TLS {
		job.Scheme = "https"
		// The agent has no copy of the cluster's CA.
		job.TLS = &tlsConfig{SkipVerify: true}
		job.Authorization = &authorization{Credentials: c.Token.Reveal()}
	}
	return job
}

// rules labels each rule with the application's place in Juju, by which
// Prometheus confines it to this application's samples.
func (c Config) rules() RuleFile {
	file := RuleFile{Groups: []RuleGroup{}}
	for _, group := range c.Rules {
		placed := RuleGroup{Name: fmt.Sprintf("%s_%.8s_%s_%s", c.Model, c.ModelUUID, c.Application, group.Name)}
		for _, rule := range group.Rules {
			labels := map[string]string{"juju_model": c.Model, "juju_model_uuid": c.ModelUUID, "juju_application": c.Application}
			maps.Copy(labels, rule.Labels)
			rule.Labels = labels
			placed.Rules = append(placed.Rules, rule)
		}
		file.Groups = append(file.Groups, placed)
	}
	return file
}
