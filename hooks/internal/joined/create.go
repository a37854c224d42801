package joined

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/join"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/when"
)

var (
	namePattern = regexp.MustCompile(`^[-a-z0-9.*?\[\]^]{1,253}$`)
	serverHost  = regexp.MustCompile(`^[-A-Za-z0-9.:\[\]]{1,260}$`)
)

type createParams struct {
	Pool        string        `json:"pool"`
	TTL         reactive.Text `json:"ttl"`
	MaxNodes    int           `json:"max-nodes"`
	NamePattern string        `json:"name-pattern"`
	Secret      string        `json:"secret"`
	Server      string        `json:"server"`
	Reason      string        `json:"reason"`
	DryRun      bool          `json:"dry-run"`
}

func (f Feature) createJoinToken(u *reactive.Unit, p createParams) (reactive.Results, error) {
	d, err := ledger.Edit(u)
	if err != nil {
		return nil, err
	}
	in, err := p.invitation(d.PolicyOf(p.Pool).TTL)
	if err != nil {
		return nil, err
	}
	boot, err := f.bootData(u, in)
	if err == nil && in.Secret != "" {
		err = f.checkSecret(u, in.Secret)
	}
	if err != nil {
		return nil, errors.Annotate(err, "cannot create a join token")
	}
	t, err := d.Invite(p.Pool, in)
	if err != nil {
		return nil, err
	}
	results := reactive.Results{"server": boot.Server, "expires": "never"}
	if end := t.Terms.Expires; !end.IsZero() {
		results["expires"] = end.Format(time.RFC3339)
	}
	if all, _ := f.Endpoints(u); in.Server == "" && len(all) > 1 {
		results["warning"] = "The nodes will depend on one control-plane unit. Relate a load balancer first, or give server=<URL>."
	}
	if p.DryRun {
		return results, nil
	}
	boot.Token = t.Value.Value
	results["token"], results["token-id"] = boot.Token.Reveal(), t.ID()
	results["ca"], results["cloud-init"] = string(boot.CA), string(join.CloudInit(boot))
	return results, ledger.Commit(u)
}

// bootData returns all that a machine is given, but for the token.
func (f Feature) bootData(u *reactive.Unit, in identity.Invitation) (join.Invitation, error) {
	certificates, err := f.Certificates(u)
	if err != nil || in.Server != "" {
		return join.Invitation{Server: in.Server, CA: certificates.CA}, err
	}
	endpoints, err := f.Endpoints(u)
	if err != nil {
		return join.Invitation{}, err
	}
	return join.Invitation{Server: endpoints[0], CA: certificates.CA}, nil
}

// invitation checks the parameters. Nothing can update a launch template, so only
// a token that is kept in a Secret ends by default.
func (p createParams) invitation(poolTTL time.Duration) (in identity.Invitation, err error) {
	in = identity.Invitation{
		MaxNodes: p.MaxNodes, NamePattern: strings.ReplaceAll(p.NamePattern, "[!", "[^"),
		Secret: p.Secret, Server: strings.TrimSuffix(p.Server, "/"), Reason: p.Reason,
	}
	least := time.Minute // Anything shorter could end before the token reached every unit.
	if p.Secret != "" {
		in.TTL, least = poolTTL, options.MinTTL
	}
	if p.TTL != "" {
		if in.TTL, err = when.ParseDuration(string(p.TTL)); err != nil {
			return in, errors.Annotate(err, "cannot use ttl")
		}
	}
	_, badGlob := path.Match(in.NamePattern, "")
	switch {
	case in.TTL != 0 && in.TTL < least:
		return in, errors.Errorf("cannot use ttl %s: the minimum is %s; give ttl=0 for a token that lasts until it is revoked", p.TTL, when.FormatDuration(least))
	case p.MaxNodes < 0 || p.MaxNodes > claim.MaxMembers:
		return in, errors.Errorf("cannot use max-nodes %d: give 1 to %d, or 0 for no limit", p.MaxNodes, claim.MaxMembers)
	case p.NamePattern != "" && (badGlob != nil || !namePattern.MatchString(in.NamePattern)):
		return in, errors.Errorf("cannot use name-pattern %.64q: give a glob such as web-*, of up to 253 lower-case letters, digits, '-', '.', '*', '?' and '[a-z]'", p.NamePattern)
	case p.Secret != "" && !secretName.MatchString(p.Secret):
		return in, errors.Errorf("cannot use secret %.64q: give <namespace>/<name>, in lower-case letters, digits, '-' and '.'", p.Secret)
	case p.Server != "" && !isServerURL(in.Server):
		return in, errors.Errorf("cannot use server %.64q: give https://<host>:<port>, with a host that the API server's certificate covers", p.Server)
	}
	return in, cmp.Or(errors.Annotate(pools.CheckName(p.Pool), "cannot use pool"), ledger.CheckReason(p.Reason))
}

func isServerURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Hostname() != "" && serverHost.MatchString(parsed.Host) && text == "https://"+parsed.Host
}
