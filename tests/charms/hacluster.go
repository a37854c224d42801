package charms

import (
	"github.com/muster-charm/muster/tests/juju"
)

var haclusterCharm = juju.MustParseCharm(`
name: hacluster
subordinate: true
provides:
  ha: {interface: hacluster, scope: container}
`)

// HACluster is the hacluster charm, without its Pacemaker. A value that is not
// JSON fails its hook.
type HACluster struct {
	// TooFew keeps it from forming a cluster, as a cluster_count that is not reached does.
	TooFew bool
	// Requests holds the last request of each principal unit, by name.
	Requests map[string]HARequest
}

// HARequest is what a principal asks for. Each map is from a name to the rest
// of a `crm configure` command.
type HARequest struct {
	Resources, Params, Groups, Locations map[string]string
	Delete                               []string
}

// Charm returns the charm to deploy.
func (c *HACluster) Charm() *juju.Charm {
	c.Requests = map[string]HARequest{}
	return haclusterCharm.With(reconciling(func(h *hook) {
		for _, id := range h.relations("ha") {
			for _, r := range h.remotes(id) {
				var request HARequest
				for key, into := range map[string]any{
					"json_resources": &request.Resources, "json_resource_params": &request.Params, "json_groups": &request.Groups,
					"json_locations": &request.Locations, "json_delete_resources": &request.Delete,
				} {
					if text := r.bag[key]; text != "" {
						h.must(decode(key, text, into))
					}
				}
				c.Requests[r.unit] = request
				if !c.TooFew && r.bag["corosync_mcastport"] != "" {
					h.publish(id, juju.Bag{"clustered": "yes"})
				}
			}
		}
	}))
}
