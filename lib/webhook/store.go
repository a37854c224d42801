// Package webhook answers kube-apiserver's TokenReviews from a token file, as
// that file is at the moment of each review.
package webhook

import (
	"cmp"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
)

// StoreConfig says where a Store finds its files. Only TokenFile is required.
type StoreConfig struct {
	TokenFile, GuardFile, UsageFile string
	// Now is the clock for expiry and usage. The default is time.Now.
	Now func() time.Time
	// Log gets a few lines for each change to a file, and none for a review.
	Log *slog.Logger
	// Reloaded, if set, is told how many tokens stand after each reload.
	Reloaded func(tokens int)
	// Fallback, if set, judges a token that is neither in the file nor revoked.
	Fallback func(token.Value) (Identity, bool)
}

// Identity is who a token's holder is.
type Identity struct {
	User, UID string
	// Groups is shared with the Store, and must not be changed.
	Groups []string
	// TokenID is empty for a row that Muster has not adopted.
	TokenID string
}

// result is the outcome of a review, as the metrics name it.
type result string

const (
	accepted        result = "accepted"
	unknown         result = "unknown"
	expired         result = "expired"
	revoked         result = "revoked"
	malformed       result = "malformed"
	forwardAccepted result = "forward_accepted"
	forwardRefused  result = "forward_refused"
	forwardFailed   result = "forward_failed"
)

// Store authenticates tokens. It is safe for concurrent use, and needs no
// listener.
type Store struct {
	config        StoreConfig
	tokens        *watched[*snapshot]
	usage         *usage
	failedReloads atomic.Uint64
}

// NewStore returns a store for the configured files, which need not exist yet.
func NewStore(config StoreConfig) *Store {
	if config.Now == nil {
		config.Now = time.Now
	}
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	s := &Store{config: config, usage: newUsage(config.UsageFile, config.Log)}
	s.tokens = watch(s.reload, config.TokenFile, config.GuardFile)
	return s
}

// Authenticate returns who holds tok, and notes the use. It sees every change
// to the files that was finished before the call.
func (s *Store) Authenticate(tok token.Value) (Identity, bool) {
	identity, outcome := s.review(tok)
	return identity, outcome == accepted
}

func (s *Store) review(tok token.Value) (Identity, result) {
	tokens, hash := s.tokens.get(), tok.Hash()
	e := tokens.entries[hash]
	if e == nil {
		if tokens.dead[hash] || tokens.judge.revoked[hash] {
			return Identity{}, revoked
		}
		if s.config.Fallback != nil {
			if identity, ok := s.config.Fallback(tok); ok {
				return identity, accepted
			}
		}
		return Identity{}, unknown
	}
	now := s.config.Now()
	if hasExpired(e.expires, now) {
		return Identity{}, expired
	}
	s.usage.note(e.TokenID, now)
	return e.Identity, accepted
}

// NodeOf returns the node of the unit whose tokens carry uid.
func (s *Store) NodeOf(uid string) (node string, ok bool) {
	kubelet := s.tokens.get().kubelets[uid]
	if kubelet == nil {
		return "", false
	}
	return strings.TrimPrefix(kubelet.User, tokenfile.NodeUserPrefix), true
}

// FlushUsage writes the usage file, less the tokens that are gone. It writes
// nothing when nothing has changed.
func (s *Store) FlushUsage() error {
	tokens := s.tokens.get()
	if tokens.judge.guarded {
		return s.usage.flush(tokens.judge.isLive)
	}
	ids := make(map[string]bool, len(tokens.entries))
	for _, e := range tokens.entries {
		ids[e.TokenID] = true
	}
	// With no guard and no tokens, the file may only be missing for now.
	return s.usage.flush(func(id string) bool { return ids[id] || len(ids) == 0 })
}

// reload reads both files, and falls back on last for what is damaged.
func (s *Store) reload(last *snapshot) *snapshot {
	last = cmp.Or(last, &snapshot{judge: NewJudge(nil)})
	judge, guardErr := s.readJudge(last.judge)
	file, fileErr := tokenfile.Read(s.config.TokenFile)
	if fileErr == nil && len(file.Rows) == 0 {
		fileErr = s.explainNoRows(file, judge, len(last.entries))
	}
	next := nextSnapshot(last.entries, judge, file.Rows, fileErr != nil)

	if guardErr != nil || fileErr != nil {
		s.failedReloads.Add(1)
	}
	for _, err := range []error{guardErr, fileErr} {
		if err != nil {
			s.config.Log.Error("keeping the last good copy", "cause", err.Error())
		}
	}
	if faults := file.Faults(); len(faults) > 0 {
		s.config.Log.Warn("skipping bad lines; `muster check` lists them", "count", len(faults), "first", faults[0].String())
	}
	s.config.Log.Info("serving tokens", "count", len(next.entries), "refused", len(next.dead), "generation", judge.generation)
	if s.config.Reloaded != nil {
		s.config.Reloaded(len(next.entries))
	}
	return next
}

func (s *Store) readJudge(last *Judge) (*Judge, error) {
	if s.config.GuardFile == "" {
		return last, nil
	}
	guard, err := ReadGuard(s.config.GuardFile)
	switch {
	case err != nil:
		return last, err
	case guard == nil && last.guarded:
		return last, errors.Errorf("cannot read %s: it is gone; the next hook writes it again", s.config.GuardFile)
	}
	return NewJudge(guard), nil
}

// explainNoRows returns an error unless a file without rows is meant to be so:
// it is all comments, or there was nothing to lose, or the guard agrees.
func (s *Store) explainNoRows(file tokenfile.File, judge *Judge, hadTokens int) error {
	switch {
	case len(file.Faults()) > 0:
		return errors.Errorf("cannot read %s: no line is a row", s.config.TokenFile)
	case len(judge.live) > 0, file.Blank && !judge.guarded && hadTokens > 0:
		return errors.Errorf("cannot read %s: it is empty", s.config.TokenFile)
	}
	return nil
}
