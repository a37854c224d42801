package people

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/lib/when"
)

type kubeconfigParams struct {
	TTL    reactive.Text `json:"ttl"`
	Reason string        `json:"reason"`
}

func (f Feature) getKubeconfig(u *reactive.Unit, p kubeconfigParams) (reactive.Results, error) {
	access, err := parseAccess(p.TTL, p.Reason)
	if err != nil {
		return nil, err
	}
	d, err := ledger.Edit(u)
	if err != nil {
		return nil, err
	}
	if p.TTL == "" {
		access.TTL = d.Settings.TTL // Juju keeps the result, where any reader of the model finds it.
	}
	t, err := d.CreateKubeconfig(access.TTL, access.Reason)
	if err != nil {
		return nil, err
	}
	config, err := f.Kubeconfigs.make(u, d.ClusterName, t)
	if err != nil {
		return nil, err
	}
	if err := ledger.Commit(u); err != nil {
		return nil, err
	}
	return reactive.Results{"kubeconfig": string(config.JSON()), "token-id": t.ID(), "expires": expiry(t)}, nil
}

type userCreateParams struct {
	Name   string        `json:"name"`
	Groups string        `json:"groups"`
	TTL    reactive.Text `json:"ttl"`
	Reason string        `json:"reason"`
}

func (f Feature) userCreate(u *reactive.Unit, p userCreateParams) (reactive.Results, error) {
	access, err := parseAccess(p.TTL, p.Reason)
	if err != nil {
		return nil, err
	}
	access.Groups = splitGroups(p.Groups)
	d, err := ledger.Edit(u)
	if err != nil {
		return nil, err
	}
	t, err := d.CreateUser(p.Name, access)
	if err != nil {
		return nil, err
	}
	if err := (tokenfile.Row{Token: t.Value.Value, User: p.Name, UID: p.Name, Groups: access.Groups, Expires: t.Terms.Expires}).Validate(); err != nil {
		return nil, errors.Annotate(err, "cannot create the user")
	}
	results, err := f.Kubeconfigs.handOut(u, d, t)
	if err != nil {
		return nil, err
	}
	results["msg"], results["users"] = fmt.Sprintf("User %q created.", p.Name), userNames(d.Ledger)
	return results, nil
}

type userDeleteParams struct {
	Name string `json:"name"`
}

func (f Feature) userDelete(u *reactive.Unit, p userDeleteParams) (reactive.Results, error) {
	d, err := f.Revoke(u)
	if err != nil {
		return nil, err
	}
	if err := d.DeleteUser(p.Name); err != nil {
		return nil, cmp.Or(ledger.RefuseTokens(u, d.Last), err)
	}
	applied, err := d.Commit(u)
	if err != nil {
		return nil, err
	}
	return reactive.Results{"msg": fmt.Sprintf("User %q deleted.", p.Name), "users": userNames(d.Ledger), "pending": d.Pending(u, applied)}, nil
}

func parseAccess(ttl reactive.Text, reason string) (identity.Access, error) {
	access := identity.Access{Reason: reason}
	if ttl != "" {
		var err error
		if access.TTL, err = when.ParseDuration(string(ttl)); err != nil {
			return identity.Access{}, errors.Annotate(err, "cannot use ttl")
		}
		// Anything shorter could end before the token reached every unit.
		if access.TTL != 0 && access.TTL < time.Minute {
			return identity.Access{}, errors.Errorf("cannot use ttl %s: the minimum is 1m; give ttl=0 for a token that lasts until it is revoked", ttl)
		}
	}
	return access, ledger.CheckReason(reason)
}

func splitGroups(list string) []string {
	var groups []string
	for group := range strings.SplitSeq(list, ",") {
		if group = strings.TrimSpace(group); group != "" && !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	return groups
}
