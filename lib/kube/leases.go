package kube

import (
	"context"
	"net/url"
	"time"

	"github.com/juju/errors"
)

// Lease is the identity lease of an API server.
type Lease struct {
	// Name follows from the host name, and so survives a restart.
	Name string
	// Holder names the process that created the lease. A server that restarts
	// within the hour renews the lease as it finds it, holder and all.
	Holder   string
	Hostname string
	Renewed  time.Time
}

// Leases returns the API servers' identity leases, sorted by name. The lease of
// a server that has stopped stays for an hour.
func (c *Client) Leases(ctx context.Context) ([]Lease, error) {
	type object struct {
		Meta `json:"metadata"`
		Spec struct {
			HolderIdentity string    `json:"holderIdentity"`
			RenewTime      time.Time `json:"renewTime"`
		} `json:"spec"`
	}
	objects, err := list[object](ctx, c, "/apis/coordination.k8s.io/v1/namespaces/"+SystemNamespace+"/leases",
		url.Values{"labelSelector": {"apiserver.kubernetes.io/identity=kube-apiserver"}})
	if err != nil {
		return nil, errors.Annotate(err, "cannot list the API servers' leases")
	}
	leases := make([]Lease, len(objects))
	for i, o := range objects {
		leases[i] = Lease{Name: o.Name, Holder: o.Spec.HolderIdentity, Hostname: o.Labels["kubernetes.io/hostname"], Renewed: o.Spec.RenewTime}
	}
	return leases, nil
}
