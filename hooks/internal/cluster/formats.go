package cluster

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/juju/errors"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/sets"
)

type formatParams struct {
	Format string `json:"format"`
}

var namespaceLayout = listing.Layout[string]{Columns: []listing.Column[string]{listing.Text("name", func(name string) string { return name })}}

type poolRow struct {
	name string
	*poolView
}

var poolLayout = listing.Layout[poolRow]{Columns: []listing.Column[poolRow]{
	listing.Text("pool", func(p poolRow) string { return p.name }),
	listing.Text("units", func(p poolRow) string { return p.Units }),
	listing.Text("joined-nodes", func(p poolRow) string {
		if p.Joined == nil {
			return ""
		}
		return strconv.Itoa(p.Joined.Nodes)
	}),
	listing.List("rules", func(p poolRow) (numbers []string) {
		for _, n := range p.Rules {
			numbers = append(numbers, strconv.Itoa(n))
		}
		return numbers
	}),
	listing.Text("token-ttl", func(p poolRow) string { return p.TokenTTL }),
	listing.Text("token-expiry", func(p poolRow) string { return p.TokenExpiry }),
	listing.Text("client-role", func(p poolRow) string { return p.ClientRole }),
	listing.List("labels", func(p poolRow) []string { return p.Labels.Strings() }),
	listing.List("taints", func(p poolRow) []string { return p.Taints }),
	listing.Text("rights", func(p poolRow) string { return p.Rights }),
	listing.List("exposed-tokens", func(p poolRow) (exposed []string) {
		for _, units := range sets.Sorted(p.Exposed) {
			exposed = append(exposed, fmt.Sprintf("%s (%s)", units, p.Exposed[units]))
		}
		return exposed
	}),
	listing.List("join-tokens", func(p poolRow) (ids []string) {
		if p.Joined != nil {
			for _, t := range p.Joined.JoinTokens {
				ids = append(ids, t.ID)
			}
		}
		return ids
	}),
}}

// renderPools gives a map by name in YAML and JSON, and otherwise a row for each pool.
func renderPools(views map[string]*poolView, format listing.Format) (_ string, err error) {
	defer errors.DeferredAnnotatef(&err, "cannot list the pools")
	if format == listing.Table || format == listing.CSV {
		var rows []poolRow
		for _, name := range sets.Sorted(views) {
			rows = append(rows, poolRow{name, views[name]})
		}
		return poolLayout.Render(rows, format)
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(views); err != nil || format == listing.YAML {
		return text.String(), err
	}
	var tree any // By way of the YAML, so that the two cannot differ.
	if err := yaml.Unmarshal([]byte(text.String()), &tree); err != nil {
		return "", err
	}
	data, err := json.Marshal(tree)
	return string(data) + "\n", err
}
