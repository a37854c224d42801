package charms

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-charm/muster/tests/juju"
)

// Integrator is the aws-integrator, gcp-integrator or azure-integrator charm.
type Integrator struct {
	// Cloud is "aws", "gcp" or "azure".
	Cloud string
	// Silent keeps it from answering, as missing credentials do.
	Silent bool
	// Requests holds the decoded databag of each unit that has asked, by name.
	Requests map[string]map[string]any
}

// Charm returns the charm to deploy.
func (i *Integrator) Charm() *juju.Charm {
	i.Requests = map[string]map[string]any{}
	machineKey := map[string]string{"aws": "instance-id", "gcp": "instance", "azure": "vm-id"}[i.Cloud]
	charm := juju.MustParseCharm(fmt.Sprintf("name: %s-integrator\nprovides: {clients: {interface: %[1]s-integration}}", i.Cloud))
	return charm.With(reconciling(func(h *hook) {
		for _, id := range h.relations("clients") {
			completed := map[string]any{}
			for _, r := range h.remotes(id) {
				request := map[string]any{}
				for key, text := range r.bag {
					var value any
					if json.Unmarshal([]byte(text), &value) != nil {
						value = text
					}
					request[key] = value
				}
				machine, named := request[machineKey].(string)
				if !named || request["requested"] == nil {
					continue
				}
				i.Requests[r.unit], completed[machine] = request, request["requested"]
				if i.Cloud == "aws" {
					completed[machine] = fmt.Sprintf("%x", sha256.Sum256([]byte(pythonJSON(request))))
				}
			}
			if !i.Silent {
				h.publish(id, juju.Bag{"completed": encode(completed)})
			}
		}
	}))
}

// pythonJSON is json.dumps with sorted keys.
func pythonJSON(value any) string {
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, encode(key)+": "+pythonJSON(value[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case []any:
		for _, item := range value {
			parts = append(parts, pythonJSON(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return encode(value)
}
