package keys

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/keys"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/words"
)

// reissuesPerHook keeps a hook short, as a revocation may be waiting behind it.
const reissuesPerHook = 200

// reissued has a value if this hook has looked at the token Secrets.
var reissued reactive.Result[*leftOver]

// leftOver says why some are not reissued yet. Its cause is nil if all are.
type leftOver struct{ cause error }

func affectedTokens(u *reactive.Unit, urgent bool) string {
	own := operatorsOwn(u, "service-account-key-file", "service-account-signing-key-file", "service-account-signing-endpoint")
	if urgent {
		return "Every service-account token stops working within minutes. A pod stays locked out until its kubelet renews its token, " +
			"usually within an hour, or until it is restarted. Token Secrets are reissued, and each copy of one has to be fetched again." + own
	}
	return fmt.Sprintf("Service-account tokens that no kubelet renews stop working %v hours after every unit uses the new key: "+
		"those from `kubectl create token`, and copies of token Secrets, which are reissued. Past the %d Secrets most recently used, copies stop at once.",
		keyring.ServiceAccount.Purpose().Grace.Hours(), identity.MaxBridges) + own
}

// awaitTokenSecrets holds the old key until no Secret has a token that it signed.
func awaitTokenSecrets(u *reactive.Unit, s keyring.Set) error {
	if s.Rotation.Step != keyring.Promote || !s.Rotation.Done.IsZero() {
		return nil
	}
	left, err := reissued.Of(u)
	if left == nil {
		return cmp.Or(err, reactive.Waiting("waiting for token Secrets to be reissued"))
	}
	return left.cause
}

// reissueTokenSecrets is in the Tokens phase since it bridges the old tokens in the ledger.
func (f Feature) reissueTokenSecrets(u *reactive.Unit, d *ledger.Draft) error {
	s := d.Keys[keyring.ServiceAccount]
	if s.Rotation.Step != keyring.Promote {
		if s.Rotating() || !model.AboutTokens(u.Env) {
			d.EndBridges("the key that signed it is retired", nil)
		}
		return nil
	}
	if u.Env.Action != "" || !s.Rotation.Done.IsZero() && model.AboutTokens(u.Env) {
		return nil
	}
	p, err := progressOf(u)
	if err != nil || len(p.behind(keyring.ServiceAccount, s)) > 0 || !p.anyServer() {
		return err
	}
	err = model.UsingAPI(reactive.With(f.API, func(u *reactive.Unit, client *kube.Client) error { return reissue(u, client, d, s) }))(u)
	reissued.Set(u, &leftOver{err})
	return reactive.FatalOnly(err)
}

func reissue(u *reactive.Unit, client *kube.Client, d *ledger.Draft, s keyring.Set) error {
	signer, err := keys.ParseSigningKey(s.Active().Secret)
	if err != nil {
		return err
	}
	secrets, err := listTokenSecrets(u, client)
	if err != nil && s.Rotation.Urgent {
		// One Secret that cannot be decrypted fails every list, and must not keep a stolen key alive.
		u.Notice("%v; no token Secret is reissued until you remove the key `token` from it", err)
		return nil
	} else if err != nil {
		return err
	}
	existing := map[string]bool{}
	for _, secret := range secrets {
		existing[describe(secret)] = true
	}
	d.EndBridges("its Secret was deleted", existing)

	stale := signedByRetiring(secrets, s)
	var refused []string
	var firstRefusal error
	written := 0
	for _, old := range stale {
		if !s.Rotation.Urgent && !old.Invalidated() && !bridge(u, d, old) || written == reissuesPerHook {
			continue
		}
		tok, err := signer.Sign(old.claims)
		if err == nil {
			err = client.ReplaceToken(u.Context(), old.TokenSecret, tok)
		}
		switch {
		case err == nil || errors.Is(err, errors.NotFound):
			written++
		case errors.Is(err, kube.Unavailable) && !s.Rotation.Urgent:
			return err
		case !errors.Is(err, kube.Conflict):
			refused, firstRefusal = append(refused, old.Namespace+"/"+old.Name), cmp.Or(firstRefusal, errors.Cause(err))
		}
	}
	switch left := len(stale) - written - len(refused); {
	case left > 0:
		return reactive.Waiting("waiting for %s to be reissued", words.Count(left, "token Secret", "token Secrets"))
	case len(refused) == 0:
		return nil
	case s.Rotation.Urgent:
		u.Notice("cannot reissue the token in Secret %s (%v): delete it and make it anew", words.List(refused, words.InStatus), firstRefusal)
		return nil
	}
	return reactive.Waiting("waiting for you to delete Secret %s and make it anew, as it cannot be reissued: %v", words.List(refused, words.InStatus), firstRefusal)
}

// listTokenSecrets tries again, since an urgent rotation goes on without the list.
func listTokenSecrets(u *reactive.Unit, client *kube.Client) ([]kube.TokenSecret, error) {
	secrets, err := client.TokenSecrets(u.Context())
	if err == nil {
		return secrets, nil
	}
	u.Sleep(5 * time.Second)
	if err := client.Ready(u.Context()); err != nil {
		return nil, errors.Annotate(err, "cannot list the Secrets of service accounts")
	}
	return client.TokenSecrets(u.Context())
}

// bridge reports whether a Secret can be reissued: every unit accepts its old token, or none ever will.
func bridge(u *reactive.Unit, d *ledger.Draft, old staleSecret) bool {
	served, err := d.Bridge(old.foreign(), describe(old.TokenSecret))
	if err != nil && !errors.Is(err, identity.ErrRevoked) {
		u.Notice("copies of some token Secrets stop working as those are reissued, since %v; list-identities role=user shows the copies that still work", err)
	}
	return served || err != nil
}

// describe tells a Secret from a later one of the same name.
func describe(s kube.TokenSecret) string {
	return fmt.Sprintf("the last token of Secret %s/%s (%s)", s.Namespace, s.Name, s.UID)
}

// staleSecret holds a token that an old key signed for it.
type staleSecret struct {
	kube.TokenSecret
	claims keys.LegacyClaims
}

// signedByRetiring returns the Secrets to reissue, the most recently used first.
// Whoever can write a Secret chooses its token, so only a token's own Secret counts.
func signedByRetiring(secrets []kube.TokenSecret, s keyring.Set) (stale []staleSecret) {
	for _, key := range s.Trusted()[1:] {
		old, err := keys.ParseSigningKey(key.Secret)
		if err != nil {
			continue // Neither charm makes another kind of key.
		}
		for _, secret := range secrets {
			if claims, ok := old.Verify(secret.Token()); ok && claims.Namespace == secret.Namespace && claims.Secret == secret.Name {
				stale = append(stale, staleSecret{secret, claims})
			}
		}
	}
	slices.SortStableFunc(stale, func(a, b staleSecret) int { return cmp.Compare(b.LastUsed(), a.LastUsed()) })
	return stale
}

// foreign is the token with the identity that the API server gives it. It has
// no end of its own, but that of its key.
func (s staleSecret) foreign() identity.Foreign {
	return identity.Foreign{Value: s.Token(), Subject: identity.Subject{
		User:   "system:serviceaccount:" + s.Namespace + ":" + s.claims.Account,
		UID:    s.claims.AccountUID,
		Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + s.Namespace},
	}}
}
