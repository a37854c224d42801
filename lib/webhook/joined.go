package webhook

import (
	"encoding/json"
	"path/filepath"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/registrar"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
)

// newRegistrar returns a registrar that goes by the store's files. Without a
// JoinedDir it never has a policy, and so does nothing.
func (s *Store) newRegistrar() *registrar.Registrar {
	in := func(name string) string {
		if s.config.JoinedDir == "" {
			return ""
		}
		return filepath.Join(s.config.JoinedDir, name)
	}
	policy := watchParsed(s, in(claim.PolicyFile), parsePolicy)
	return registrar.New(registrar.Config{
		Policy: func() (*claim.Policy, pools.Rules) {
			p := policy.get()
			return p.Policy, p.rules
		},
		Keys: watchParsed(s, in(claim.KeysFile), parseJSON[claim.Keys]).get,
		Revoked: func() func(string) bool {
			dead := s.currentRevocations()
			return func(id string) bool { return anyHas(dead, id, token.Hash{}) }
		},
		Taken:    func(id string) bool { return s.judge.get().isLive(id) },
		CopyFile: in(claim.CopyFile), Kubeconfig: s.config.Kubeconfig,
		Sized: s.config.Joined, Now: s.config.Now, Log: s.config.Log,
	})
}

// joinPolicy is a policy with its rules parsed.
type joinPolicy struct {
	*claim.Policy
	rules pools.Rules
}

func parsePolicy(text []byte) (p joinPolicy, err error) {
	if p.Policy, err = parseJSON[claim.Policy](text); err == nil {
		p.rules, _ = pools.Parse(p.Pools) // Only valid rules are stored, and none may hold up a revocation.
	}
	return p, err
}

// watchParsed keeps the last good value while a file is gone or damaged.
func watchParsed[T any](s *Store, path string, parse func([]byte) (T, error)) *watched[T] {
	failures := &throttledLog{log: s.config.Log}
	return watch(func(last T) (T, error) {
		if stampOf(path) == (stamp{}) {
			return last, nil
		}
		var next T
		text, err := tokenfile.ReadBytes(path)
		if err == nil {
			next, err = parse(text)
		}
		if err != nil {
			failures.warn("keeping the last good copy of " + path + ": " + err.Error())
			return last, err
		}
		return next, nil
	}, path)
}

func parseJSON[T any](text []byte) (*T, error) {
	var value *T
	// The decoder's error is dropped because it can quote the file.
	if json.Unmarshal(text, &value) != nil || value == nil {
		return nil, errors.New("it is damaged; the next hook writes it again")
	}
	return value, nil
}

// Members returns the store's registrar, to ask about joined nodes' tokens.
func (s *Store) Members() *registrar.Registrar { return s.members }

// reviewMember judges a token that is not in the token file.
func (s *Store) reviewMember(tok token.Value) (Identity, result) {
	switch m := s.members.Review(tok); {
	case m.State.Works():
		s.usage.note(tok.ID(), s.config.Now())
		return Identity{User: m.User, UID: m.UID, Groups: m.Groups, TokenID: tok.ID()}, accepted
	case m.State == registrar.Expired:
		return Identity{}, expired
	case m.State == registrar.Revoked:
		return Identity{}, revoked
	}
	return Identity{}, unknown
}
