package identity

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/words"
)

// maxPersonName is the most bytes in a person's name: a directory's longest
// distinguished names fit.
const maxPersonName = 1 << 10

// stockKubelet matches the uids that the stock charm gives kubelets.
var stockKubelet = regexp.MustCompile(`^kubelet-\d+$`)

// Access is a token that an operator asks for on a person's behalf.
type Access struct {
	Groups []string
	// TTL is always enforced. Zero is no limit.
	TTL    time.Duration
	Reason string
}

// CreateUser gives a new person a token.
func (d *Draft) CreateUser(name string, g Access) (Token, error) {
	switch {
	case name == "" || len(name) > maxPersonName || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl):
		return Token{}, errors.Errorf("cannot create user %s: a name is 1 to %d bytes of text, with no control character and no space at either end", quote(name), maxPersonName)
	case strings.ContainsAny(name, "“”„"):
		return Token{}, errors.Errorf("cannot create user %s: the token file takes no curly double quote; choose a name without one", quote(name))
	// The name is the token's uid too, and a unit's name is its tokens' uid.
	case reserved(name) || stockKubelet.MatchString(name) || unitName.MatchString(name):
		return Token{}, errors.Errorf("cannot create user %s: the name is reserved for the cluster itself; choose another", quote(name))
	}
	for _, group := range g.Groups {
		if len(group) > maxNameLength || strings.ContainsFunc(group, func(r rune) bool { return r == '"' || !unicode.IsPrint(r) }) {
			return Token{}, errors.Errorf("cannot create user %s: group %s must be at most %d printable characters, without quotes", quote(name), quote(group), maxNameLength)
		}
	}
	if h := d.Holder(Key{Person, name}); h != nil {
		if slices.ContainsFunc(h.Tokens, func(t Token) bool { return !d.lifetime(h, t).Expired(d.now) }) {
			return Token{}, errors.Errorf("cannot create user %s: it exists; run user-delete first", quote(name))
		}
		d.drop(h, Retired, "it expired", everyToken)
	}
	return d.give(d.mint(), d.terms(name, Created, g))
}

// CreateKubeconfig makes an administrator's token with a user name of its own,
// so that the API server's audit log tells one from another.
func (d *Draft) CreateKubeconfig(ttl time.Duration, reason string) (Token, error) {
	value := d.mint()
	return d.give(value, d.terms("kubeconfig-"+value.ID(), Kubeconfig, Access{Groups: []string{MastersGroup}, TTL: ttl, Reason: reason}))
}

// RotateUser gives a person one successor to all their working tokens, and
// returns it and their number. It ends when the last of them would, unless ttl
// says otherwise.
func (d *Draft) RotateUser(name string, ttl *time.Duration, reason string) (Token, int, error) {
	h := d.Holder(Key{Person, name})
	if h == nil {
		return Token{}, 0, errors.Errorf("cannot rotate user %s: %s", quote(name), d.choiceOfPeople())
	}
	working := slices.DeleteFunc(slices.Clone(h.Tokens), func(t Token) bool { return d.lifetime(h, t).Expired(d.now) })
	terms, err := successorOf(working)
	if err != nil {
		return Token{}, 0, errors.Annotatef(err, "cannot rotate user %s", quote(name))
	}
	if ttl != nil {
		terms.Expires = d.endOf(*ttl)
	}
	terms.Reason = cmp.Or(reason, terms.Reason)
	if _, err := d.give(d.mint(), terms); err != nil {
		return Token{}, 0, errors.Annotatef(err, "cannot rotate user %s", quote(name))
	}
	successor := &h.Tokens[len(h.Tokens)-1]
	successor.Since = d.Generation
	for i := range h.Tokens {
		if t := &h.Tokens[i]; t != successor && t.State == Active {
			d.replace(t)
		}
	}
	return *successor, len(working), nil
}

// successorOf returns the terms of a token that can stand for all of a person's.
func successorOf(tokens []Token) (Terms, error) {
	if len(tokens) == 0 {
		return Terms{}, errors.New("their token has expired; run user-create")
	}
	newest := tokens[len(tokens)-1]
	terms := Terms{Subject: newest.Terms.Subject, Origin: Rotated, Expires: newest.Terms.Expires, Reason: newest.Terms.Reason}
	for _, t := range tokens {
		switch end := t.Terms.Expires; {
		case t.Origin() == Shared || t.Origin() == Orphaned:
			return Terms{}, errors.Errorf("the stock charm made %s for units; end it with revoke-tokens token-id=%[1]s", t.ID())
		case t.State == Retiring && newest.State == Active:
			return Terms{}, errors.Errorf("the last rotation has yet to end; use its token and wait out rotation-overlap, or run revoke-tokens token-id=%s", t.ID())
		case t.Terms.UID != terms.UID || !slices.Equal(t.Terms.Groups, terms.Groups):
			return Terms{}, errors.Errorf("tokens %s and %s differ in uid or groups, so no one token can replace both; revoke one first", t.ID(), newest.ID())
		case !terms.Expires.IsZero() && (end.IsZero() || end.After(terms.Expires)):
			terms.Expires = end
		}
	}
	return terms, nil
}

func (d *Draft) terms(name string, origin Origin, g Access) Terms {
	return Terms{Subject: Subject{User: name, UID: name, Groups: g.Groups}, Origin: origin, Expires: d.endOf(g.TTL), Reason: g.Reason}
}

func (d *Draft) endOf(ttl time.Duration) time.Time {
	if ttl == 0 {
		return time.Time{}
	}
	return d.now.Add(ttl)
}

// choiceOfPeople is the cure for a name that no person has.
func (l *Ledger) choiceOfPeople() string {
	var people []string
	for _, h := range l.Holders {
		if h.Kind == Person {
			people = append(people, h.Name)
		}
	}
	if len(people) == 0 {
		return "no person has a token; name a unit to rotate-tokens or revoke-tokens"
	}
	return "choose from " + words.List(people, words.InError)
}

// DeleteUser revokes all of a person's tokens.
func (d *Draft) DeleteUser(name string) error {
	key := Key{Person, name}
	switch {
	case d.Holder(key) == nil:
		return errors.Errorf("cannot delete user %s: %s", quote(name), d.choiceOfPeople())
	case reserved(name):
		return errors.Errorf("cannot delete user %s: the name is reserved for the cluster itself; use revoke-tokens token-id=<id>", quote(name))
	}
	d.Depart(key, "user-delete")
	return nil
}

// Foreign is a token that someone else made.
type Foreign struct {
	Value token.Value
	Subject
	Expires time.Time
}

// Reasons for which a token is not adopted.
const (
	ErrKnown      = errors.ConstError("the token is in the ledger already")
	ErrRevoked    = errors.ConstError("the token was revoked, and stays dead")
	ErrMusterMade = errors.ConstError("a muster_ token that the ledger does not know is never adopted")
)

// Index tells the tokens that a ledger holds or has revoked from all others.
type Index struct {
	known   map[token.Value]bool
	revoked map[token.Hash]bool
}

// Index returns the ledger's index as it is now.
func (l *Ledger) Index() Index {
	s := Index{known: map[token.Value]bool{}, revoked: map[token.Hash]bool{}}
	for _, h := range l.Holders {
		for _, t := range h.Tokens {
			s.known[t.Value.Value] = true
		}
	}
	for _, hash := range l.Revoked {
		s.revoked[hash] = true
	}
	return s
}

// Adoptable returns nil if the token may be adopted, and otherwise why not.
func (s Index) Adoptable(value token.Value) error {
	switch {
	case s.known[value]:
		return ErrKnown
	case value.IsMuster():
		return ErrMusterMade
	case s.revoked[value.Hash()]:
		return ErrRevoked
	}
	return nil
}

// Dead reports whether the token is one that the ledger has ended.
func (s Index) Dead(value token.Value) bool { return !s.known[value] && s.Adoptable(value) != nil }

// Adopt keeps foreign tokens as people's tokens, each with its value and a new
// id. For each one it returns nil, or why it was left out.
func (d *Draft) Adopt(tokens []Foreign, reason string) []error {
	index := d.Index()
	errs := make([]error, len(tokens))
	for i, f := range tokens {
		if errs[i] = index.Adoptable(f.Value); errs[i] != nil {
			continue
		}
		_, errs[i] = d.give(Stored{f.Value}, d.foreignTerms(f, Adopted, reason))
		index.known[f.Value] = errs[i] == nil
	}
	return errs
}

// give adds a person's token. It is active from the start: whoever asked for
// it is handed it at once.
func (d *Draft) give(value Stored, terms Terms) (Token, error) {
	if d.Takeover.Leaving != 0 && !terms.Expires.IsZero() {
		return Token{}, errors.New("cannot add a token with an end after prepare-rollback, as the stock charm would accept it for ever: " +
			"give ttl=0, or run prepare-rollback cancel=true")
	}
	if err := d.fitPersonToken(value, terms); err != nil {
		return Token{}, err
	}
	key := Key{Person, terms.User}
	h := d.Holder(key)
	if h == nil {
		h = d.add(&Holder{Key: key})
	}
	reason := string(terms.Origin)
	if terms.Reason != "" {
		reason += ": " + terms.Reason
	}
	return d.keep(h, Token{Role: User, Value: value, State: Active, Terms: &terms}, reason), d.err
}
