package hooks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/tokenfile"
)

type kubeconfigParams struct {
	TTL    string `json:"ttl"`
	Reason string `json:"reason"`
}

var getKubeconfig = reactive.NewAction("get-kubeconfig", func(u *reactive.Unit, p kubeconfigParams) (reactive.Results, error) {
	grant, err := parseGrant(p.TTL, p.Reason)
	if err != nil {
		return nil, err
	}
	l, err := editLedger(u)
	if err != nil {
		return nil, err
	}
	t, err := l.CreateKubeconfig(grant.TTL, grant.Reason)
	if err != nil {
		return nil, err
	}
	config, err := personKubeconfig(u, t)
	if err != nil {
		return nil, err
	}
	if err := commitEdit(u); err != nil {
		return nil, err
	}
	return reactive.Results{"kubeconfig": string(config.JSON()), "token-id": t.ID()}, nil
})

type userCreateParams struct {
	Name   string `json:"name"`
	Groups string `json:"groups"`
	TTL    string `json:"ttl"`
	Reason string `json:"reason"`
}

var userCreate = reactive.NewAction("user-create", func(u *reactive.Unit, p userCreateParams) (reactive.Results, error) {
	grant, err := parseGrant(p.TTL, p.Reason)
	if err != nil {
		return nil, err
	}
	grant.Groups = splitGroups(p.Groups)
	l, err := editLedger(u)
	if err != nil {
		return nil, err
	}
	t, err := l.CreateUser(p.Name, grant)
	if err != nil {
		return nil, err
	}
	if err := (tokenfile.Row{Token: t.Value.Value, User: p.Name, UID: p.Name, Groups: grant.Groups, Expires: t.Terms.Expires}).Validate(); err != nil {
		return nil, errors.Annotate(err, "cannot create the user")
	}
	config, err := personKubeconfig(u, t)
	if err != nil {
		return nil, err
	}
	file := userKubeconfigFile(p.Name)
	if _, err := u.Host.WriteFile(file, config.YAML(), 0o600); err != nil {
		return nil, err
	}
	if err := commitEdit(u); err != nil {
		return nil, err
	}
	return reactive.Results{
		"msg":        fmt.Sprintf("User %q created.", p.Name),
		"users":      userNames(l.Ledger),
		"kubeconfig": fmt.Sprintf("juju scp %s:%s .", u.Env.Unit, file),
		"token-id":   t.ID(),
	}, nil
})

type userDeleteParams struct {
	Name string `json:"name"`
}

var userDelete = reactive.NewAction("user-delete", func(u *reactive.Unit, p userDeleteParams) (reactive.Results, error) {
	l, err := editLedger(u)
	if err != nil {
		return nil, err
	}
	if err := l.DeleteUser(p.Name); err != nil {
		return nil, err
	}
	if err := commitEdit(u); err != nil {
		return nil, err
	}
	return reactive.Results{"msg": fmt.Sprintf("User %q deleted.", p.Name), "users": userNames(l.Ledger)}, nil
})

var userList = reactive.NewAction("user-list", func(u *reactive.Unit, _ struct{}) (reactive.Results, error) {
	o, err := openedLedger.Of(u)
	if err != nil {
		return nil, err
	}
	return reactive.Results{"users": userNames(o.alive())}, nil
})

func parseGrant(ttl, reason string) (identity.Grant, error) {
	grant := identity.Grant{Reason: reason}
	if ttl != "" {
		var err error
		if grant.TTL, err = options.ParseDuration(ttl); err != nil {
			return identity.Grant{}, errors.Annotate(err, "cannot use ttl")
		}
		// Anything shorter could end before the token reached every unit.
		if grant.TTL < time.Minute {
			return identity.Grant{}, errors.Errorf("cannot use ttl %s: the minimum is 1m; leave ttl out for a token that lasts until it is revoked", ttl)
		}
	}
	return grant, checkReason(reason)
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

func personKubeconfig(u *reactive.Unit, t identity.Token) (kubeconfig.Config, error) {
	certs, err := certificates.Of(u)
	if err != nil {
		return kubeconfig.Config{}, errors.Annotate(err, "cannot make a kubeconfig yet")
	}
	server, err := externalEndpoint.Of(u)
	if err != nil {
		return kubeconfig.Config{}, errors.Annotate(err, "cannot make a kubeconfig yet")
	}
	return kubeconfig.Config{Server: server, CA: certs.CA, User: t.Terms.User, Token: t.Value.Value}, nil
}

// userNames lists people before the cluster's own users, which may be too many to show.
func userNames(ledger *identity.Ledger) string {
	people, others := map[string]bool{}, map[string]bool{}
	for r := range ledger.Records() {
		if r.Holder.Kind == identity.Person {
			people[r.User] = true
		} else {
			others[r.User] = true
		}
	}
	names := sortedKeys(people)
	for _, name := range sortedKeys(others) {
		if !people[name] {
			names = append(names, name)
		}
	}
	return identity.Some(names, maxResultNames)
}
