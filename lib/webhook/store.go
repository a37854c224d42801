// Package webhook answers kube-apiserver's TokenReviews from a token file, as
// that file is at the moment of each review.
package webhook

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster-charm/muster/lib/registrar"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
)

// StoreConfig says where a Store finds its files. Only TokenFile is required.
type StoreConfig struct {
	TokenFile, GuardFile, UsageFile string
	// RevokedFiles hold Revocations. They need not exist.
	RevokedFiles []string
	// JoinedDir has the files of lib/claim. A Server follows the claims with Kubeconfig.
	JoinedDir, Kubeconfig string
	// Joined, if set, is told how many claims and Nodes are held in memory.
	Joined func(objects int)
	// Now is the clock for expiry and usage. The default is time.Now.
	Now func() time.Time
	// Log gets a few lines for each change to a file, and none for a review.
	Log *slog.Logger
	// Reloading, if set, is told the size of the files before each reload.
	Reloading func(bytes int64)
	// Reloaded, if set, is told how many tokens stand after each reload.
	Reloaded func(tokens int)
	// Fallback, if set, judges a token that is neither in the file nor revoked.
	Fallback func(token.Value) (Identity, bool)
}

// Identity is who a token's holder is.
type Identity struct {
	User, UID string
	Groups    []string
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
	config StoreConfig
	// Each has a watcher of its own, so that none can hold up another's revocation.
	tokens      *watched[*snapshot]
	judge       *watched[*Judge]
	revocations []*watched[Revocations]

	members       *registrar.Registrar
	usage         *usage
	failedReloads atomic.Uint64
	// lastFailure keeps each retry from logging the same. Only reload uses it.
	lastFailure string
}

// NewStore returns a store for the configured files, which need not exist yet.
func NewStore(config StoreConfig) *Store {
	if config.Now == nil {
		config.Now = time.Now
	}
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	s := &Store{config: config, usage: newUsage(config.UsageFile, config.Log)}
	s.tokens = watch(s.reload, config.TokenFile, config.GuardFile)
	s.judge = watch(s.readJudge, config.GuardFile)
	for _, path := range config.RevokedFiles {
		s.revocations = append(s.revocations, watchRevocations(path))
	}
	s.members = s.newRegistrar()
	return s
}

// Authenticate returns who holds tok, and notes the use. It sees every change
// to the files that was finished before the call.
func (s *Store) Authenticate(tok token.Value) (Identity, bool) {
	identity, outcome := s.review(tok)
	return identity, outcome == accepted
}

func (s *Store) review(tok token.Value) (Identity, result) {
	// The revocations come first: they are cleared only after the other files
	// have taken them over.
	hash, dead := tok.Hash(), s.currentRevocations()
	tokens, stale := s.tokens.look()
	judge := tokens.judge
	if stale != nil {
		judge = s.judge.get()
	}
	e := tokens.entries.find(hash)
	if e == nil {
		if _, cut := tokens.cut[hash]; cut || tokens.dead[hash] || judge.revoked[hash] || anyHas(dead, tok.ID(), hash) {
			return Identity{}, revoked
		}
		if tok.IsMuster() {
			if identity, outcome := s.reviewMember(tok); outcome != unknown {
				return identity, outcome
			}
		}
		if s.config.Fallback != nil {
			if identity, ok := s.config.Fallback(tok); ok {
				return identity, accepted
			}
		}
		return Identity{}, unknown
	}
	now := s.config.Now()
	if judge.refuses(hash, e.id, e.minted) || anyHas(dead, e.id, hash) {
		return Identity{}, revoked
	}
	if judge.standing(e.id, e.expires.time(), now) == StateExpired {
		return Identity{}, expired
	}
	s.usage.note(e.id, now)
	return e.identity(), accepted
}

func (s *Store) currentRevocations() []Revocations {
	sets := make([]Revocations, len(s.revocations))
	for i, w := range s.revocations {
		sets[i] = w.get()
	}
	return sets
}

func anyHas(sets []Revocations, id string, hash token.Hash) bool {
	return slices.ContainsFunc(sets, func(r Revocations) bool { return r.Has(id, hash) })
}

// Stale returns why the store's answers are not what its files say, or nil.
func (s *Store) Stale() error {
	for _, w := range s.revocations {
		if _, err := w.look(); err != nil {
			return err
		}
	}
	_, err := s.tokens.look()
	return err
}

// NodeOf returns the node of the unit whose tokens carry uid.
func (s *Store) NodeOf(uid string) (node string, ok bool) {
	kubelet := s.tokens.get().kubelets[uid]
	if kubelet == nil {
		return "", false
	}
	return strings.TrimPrefix(kubelet.user, tokenfile.NodeUserPrefix), true
}

// FlushUsage writes the usage file, less the tokens that are gone. It writes
// nothing when nothing has changed.
func (s *Store) FlushUsage() error {
	tokens := s.tokens.get()
	ids := map[string]bool{}
	s.members.EachToken(func(id, _ string, _ registrar.State, _ time.Time) { ids[id] = true })
	if tokens.judge.guarded {
		return s.usage.flush(func(id string) bool { return ids[id] || tokens.judge.isLive(id) })
	}
	for _, e := range tokens.entries {
		ids[e.id] = true
	}
	// With no guard and no tokens, the file may only be missing for now.
	return s.usage.flush(func(id string) bool { return ids[id] || len(ids) == 0 })
}
