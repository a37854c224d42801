package people

import (
	"fmt"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/tlscerts"
)

// Kubeconfigs makes people's kubeconfigs.
type Kubeconfigs struct {
	Certificates reactive.Input[tlscerts.Set]
	// Endpoint is the URL at which people reach the cluster.
	Endpoint reactive.Input[string]
}

// RotateUser is rotate-tokens for a person.
func (k Kubeconfigs) RotateUser(u *reactive.Unit, p ledger.RotateParams) (reactive.Results, error) {
	access, err := parseAccess(p.TTL, "")
	if err != nil {
		return nil, err
	}
	d, err := ledger.Edit(u)
	if err != nil {
		return nil, err
	}
	var ttl *time.Duration
	if p.TTL != "" {
		ttl = &access.TTL
	}
	t, replaced, err := d.RotateUser(p.User, ttl, p.Reason)
	if err != nil {
		return nil, err
	}
	results := reactive.Results{"expires": expiry(t)}
	if !p.DryRun {
		if results, err = k.handOut(u, d, t); err != nil {
			return nil, err
		}
	}
	results["count"] = fmt.Sprint(replaced)
	return results, nil
}

// handOut commits a new token, and leaves its kubeconfig on this unit to be fetched.
func (k Kubeconfigs) handOut(u *reactive.Unit, d *ledger.Draft, t identity.Token) (reactive.Results, error) {
	config, err := k.make(u, d.ClusterName, t)
	if err != nil {
		return nil, err
	}
	file := kubeconfigFile(t.Terms.User)
	if _, err := u.Host.WriteFile(file, config.YAML(), 0o600); err != nil {
		return nil, err
	}
	fetch := fmt.Sprintf("juju scp %s:%s .", u.Env.Unit, file)
	return reactive.Results{"kubeconfig": fetch, "token-id": t.ID(), "expires": expiry(t)}, ledger.Commit(u)
}

func (k Kubeconfigs) make(u *reactive.Unit, cluster string, t identity.Token) (kubeconfig.Config, error) {
	certs, err := k.Certificates(u)
	if err != nil {
		return kubeconfig.Config{}, errors.Annotate(err, "cannot make a kubeconfig yet")
	}
	server, err := k.Endpoint(u)
	if err != nil {
		return kubeconfig.Config{}, errors.Annotate(err, "cannot make a kubeconfig yet")
	}
	return kubeconfig.Config{Cluster: cluster, Server: server, CA: certs.CA, User: t.Terms.User, Token: t.Value.Value}, nil
}

func expiry(t identity.Token) string {
	if t.Terms.Expires.IsZero() {
		return "never"
	}
	return t.Terms.Expires.Format(time.RFC3339)
}
