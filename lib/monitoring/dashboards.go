package monitoring

import (
	_ "embed" // For go:embed.
	"encoding/json"

	"github.com/juju/errors"
	"gopkg.in/yaml.v3"
)

//go:embed dashboards.yaml
var dashboardFile []byte

// outline is a dashboard as dashboards.yaml has it.
type outline struct {
	UID, Title  string
	ByNamespace bool `yaml:"by-namespace"`
	Panels      []struct{ Title, Unit, Query, Legend string }
}

// These are as much of Grafana's model as the dashboards use.
type (
	dashboard struct {
		UID           string   `json:"uid"`
		Title         string   `json:"title"`
		Tags          []string `json:"tags"`
		SchemaVersion int      `json:"schemaVersion"`
		Refresh       string   `json:"refresh"`
		Templating    struct {
			List []variable `json:"list"`
		} `json:"templating"`
		Panels []panel `json:"panels"`
	}
	variable struct {
		Name       string `json:"name"`
		Type       string `json:"type"`
		Source     string `json:"datasource"`
		Query      string `json:"query"`
		Refresh    int    `json:"refresh"`
		IncludeAll bool   `json:"includeAll"`
		AllValue   string `json:"allValue,omitempty"`
	}
	panel struct {
		ID          int      `json:"id"`
		Type        string   `json:"type"`
		Title       string   `json:"title"`
		Source      string   `json:"datasource"`
		Place       place    `json:"gridPos"`
		Targets     []target `json:"targets"`
		FieldConfig struct {
			Defaults struct {
				Unit string `json:"unit,omitempty"`
			} `json:"defaults"`
		} `json:"fieldConfig"`
	}
	place struct {
		X int `json:"x"`
		Y int `json:"y"`
		W int `json:"w"`
		H int `json:"h"`
	}
	target struct {
		RefID  string `json:"refId"`
		Expr   string `json:"expr"`
		Legend string `json:"legendFormat"`
	}
)

const (
	// source and $juju_model_uuid are variables that the Grafana charm adds.
	source       = "${prometheusds}"
	clusterQuery = `label_values(up{job="apiserver",juju_model_uuid=~"$juju_model_uuid"}, cluster)`
	onTimeChange = 2

	columns, panelWidth, panelHeight = 3, 8, 8
)

// Dashboards returns the JSON of each dashboard. They name no cluster, so that
// several can share one Grafana.
func Dashboards() ([][]byte, error) {
	var outlines []outline
	if err := yaml.Unmarshal(dashboardFile, &outlines); err != nil {
		return nil, errors.Annotate(err, "cannot read the dashboards")
	}
	var all [][]byte
	for _, o := range outlines {
		text, err := json.Marshal(o.dashboard())
		if err != nil {
			return nil, errors.Annotatef(err, "cannot write the dashboard %s", o.Title)
		}
		all = append(all, text)
	}
	return all, nil
}

func (o outline) dashboard() dashboard {
	scoped := scopes("$cluster")
	d := dashboard{UID: o.UID, Title: o.Title, Tags: []string{"kubernetes"}, SchemaVersion: 36, Refresh: "1m"}
	d.Templating.List = []variable{{Name: "cluster", Type: "query", Source: source, Query: clusterQuery, Refresh: onTimeChange}}
	if o.ByNamespace {
		d.Templating.List = append(d.Templating.List, variable{
			Name: "namespace", Type: "query", Source: source, Refresh: onTimeChange, IncludeAll: true, AllValue: ".+",
			Query: scoped.Replace("label_values(kube_pod_info{@state}, namespace)"),
		})
	}
	for i, each := range o.Panels {
		p := panel{
			ID: i + 1, Type: "timeseries", Title: each.Title, Source: source,
			Place:   place{X: i % columns * panelWidth, Y: i / columns * panelHeight, W: panelWidth, H: panelHeight},
			Targets: []target{{RefID: "A", Expr: scoped.Replace(each.Query), Legend: each.Legend}},
		}
		p.FieldConfig.Defaults.Unit = each.Unit
		d.Panels = append(d.Panels, p)
	}
	return d
}
