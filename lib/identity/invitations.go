package identity

import (
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
)

// MaxInvitations is the most join tokens that can be in the ledger, not counting their successors.
const MaxInvitations = 256

// JoinUserPrefix and a pool's name make the user of its join tokens.
const JoinUserPrefix = "muster:join:"

// Invitation is what one run of create-join-token asked for. A holder of kind
// Joiner has one, with the token that it made and that token's successors.
type Invitation struct {
	// TTL is each token's, and is always enforced. Zero is no limit.
	TTL         time.Duration `json:"ttl,omitempty"`
	MaxNodes    int           `json:"max-nodes,omitempty"`
	NamePattern string        `json:"name-pattern,omitempty"`
	// Secret is the namespace/name of the Kubernetes Secret that holds the active
	// token. Only with one does a token get a successor.
	Secret string `json:"secret,omitempty"`
	// Server is the URL for machines, if not the one that workers are told.
	Server string `json:"server,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Invite makes a join token for a pool. An earlier one that has the same Secret
// gives it up, and works on until it expires.
func (d *Draft) Invite(pool string, in Invitation) (Token, error) {
	if err := d.checkInvitation(pool, in); err != nil {
		return Token{}, errors.Annotate(err, "cannot create a join token")
	}
	for _, h := range d.Joiners() {
		if in.Secret != "" && h.Invitation.Secret == in.Secret {
			h.Invitation.Secret = ""
			d.drop(h, Retired, "its Secret has another token", func(t Token) bool { return t.State == Pending })
			if old := h.find(Join, Active); old != nil {
				d.replace(old)
			}
		}
	}
	if !d.Joining.Begun() {
		d.Joining.Since = d.Generation
	}
	d.Joining.UsedSecrets = d.Joining.UsedSecrets || in.Secret != ""
	d.setPools(append(slices.Clone(d.Joining.Pools), pool))
	value := d.mint()
	// No unit or node can have a colon in its name.
	h := d.add(&Holder{Key: Key{Joiner, pool + "/join:" + value.ID()}, Invitation: in})
	reason := "create-join-token"
	if in.Reason != "" {
		reason += ": " + in.Reason
	}
	return d.keep(h, d.joinToken(h, value, Active), reason), d.err
}

func (d *Draft) checkInvitation(pool string, in Invitation) error {
	joiners := d.Joiners()
	switch {
	case d.format < Format:
		return errors.New("a control-plane unit still runs an older release; wait until the refresh is over")
	case d.Takeover != Takeover{}:
		return errors.New("the stock charm knows no joined nodes; wait until the takeover is over, or run prepare-rollback cancel=true")
	case IsRemote(pool) || slices.ContainsFunc(d.Holders, func(h *Holder) bool { return h.Kind.Departs() && h.Application() == pool }):
		return errors.Errorf("%s is an application, whose labels and pods the nodes would get; give the pool a name of its own", pool)
	case len(joiners) >= MaxInvitations:
		return errors.Errorf("the limit of %d join tokens is reached; revoke some first", MaxInvitations)
	}
	for _, h := range joiners {
		if in.Secret != "" && h.Invitation.Secret == in.Secret && h.Application() != pool {
			return errors.Errorf("Secret %s holds the join token of pool %s; name another", in.Secret, h.Application())
		}
	}
	return nil
}

func (d *Draft) joinToken(h *Holder, value Stored, state State) Token {
	pool := h.Application()
	subject := Subject{User: JoinUserPrefix + pool, UID: h.Name, Groups: []string{claim.JoinersGroup, claim.JoinersGroup + ":" + pool}}
	terms := Terms{Subject: subject, Origin: Created, Expires: d.endOf(h.Invitation.TTL), Reason: h.Invitation.Reason}
	return Token{Role: Join, Value: value, State: state, Terms: &terms}
}

// renewJoinToken keeps a token with time left in a holder's Secret. The last one
// is left to expire, as a machine may be booting with it. A lagging unit is not
// waited for: the Secret would be left with no token that works anywhere.
func (d *Draft) renewJoinToken(h *Holder, served uint64) {
	d.drop(h, Retired, "it expired", func(t Token) bool { return t.State != Active && d.lifetime(h, t).Expired(d.now) })
	if h.Invitation.Secret == "" {
		return
	}
	switch next, old := h.find(Join, Pending), h.find(Join, Active); {
	case next != nil && next.Born <= served:
		if old != nil {
			d.replace(old)
		}
		next.State, next.Since = Active, d.Generation
		d.record(Published, h, *next, "it is in Secret "+h.Invitation.Secret)
	case next != nil:
	case old == nil:
		d.keep(h, d.joinToken(h, d.mint(), Pending), "its Secret has no token")
	case old.halfOver(d.now):
		d.keep(h, d.joinToken(h, d.mint(), Pending), "half of its ttl has passed")
	}
}

// halfOver is for a token with an end of its own.
func (t Token) halfOver(now time.Time) bool {
	return !t.Terms.Expires.IsZero() && now.Sub(t.Issued) >= t.Terms.Expires.Sub(now)
}

// Joiners returns the holders of join tokens, in order.
func (l *Ledger) Joiners() []*Holder {
	var joiners []*Holder
	for _, h := range l.Holders {
		if h.Kind == Joiner {
			joiners = append(joiners, h)
		}
	}
	return joiners
}

// JoinToken returns the token that new machines are to be given, if the holder has one.
func (h *Holder) JoinToken() (Token, bool) {
	if t := h.find(Join, Active); t != nil {
		return *t, true
	}
	return Token{}, false
}

// EndingJoinTokens returns those that are past half of their life with no
// successor to come. One that has expired counts only while its pool has none that works.
func (l *Ledger) EndingJoinTokens(now time.Time) []Record {
	var ending []Record
	canGrow := map[string]bool{}
	for _, h := range l.Joiners() {
		t, has := h.JoinToken()
		if !has {
			continue
		}
		r := Record{Holder: h, Token: t, Subject: t.Terms.Subject, Lifetime: l.lifetime(h, t)}
		canGrow[h.Application()] = canGrow[h.Application()] || !r.Expired(now)
		// The leader's next hook replaces one that has a Secret.
		if late := now.Add(-h.Invitation.TTL / 4); t.halfOver(late) || h.Invitation.Secret == "" && t.halfOver(now) {
			ending = append(ending, r)
		}
	}
	return slices.DeleteFunc(ending, func(r Record) bool { return r.Expired(now) && canGrow[r.Holder.Application()] })
}
