package vault

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"regexp"
	"slices"

	"github.com/juju/errors"
)

// ErrNoLogin says that only a new token from the vault charm will let this unit in.
const ErrNoLogin = errors.ConstError("this unit's token for Vault is spent or expired, and it has no login that works")

// What an Access remembers is bounded. Both leave room for all that a relation can offer at once.
const (
	maxLogins = 16
	maxUsed   = 64
)

// Grant is what the vault charm gives a unit. Its token gives a Login once, within an hour.
type Grant struct{ RoleID, Token string }

// Login is an AppRole's. It lasts, but works only from the unit's address.
type Login struct {
	RoleID   string `json:"role_id"`
	SecretID string `json:"secret_id"`
}

// Access is all that a unit needs to get the key. Its methods change it, and
// the caller must then save it, whether they fail or not.
type Access struct {
	Servers []Server `json:"servers"`
	Mount   string   `json:"mount"`
	// Logins are tried in order.
	Logins []Login `json:"logins,omitempty"`
	// Used holds digests of the tokens and logins that have been taken in.
	Used []string `json:"used,omitempty"`
}

func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:16])
}

func (a *Access) hasUsed(secret string) bool { return slices.Contains(a.Used, digest(secret)) }

func (a *Access) use(secret string) {
	a.Used = append(a.Used[max(0, len(a.Used)+1-maxUsed):], digest(secret))
}

// Add takes in a login, unless it has done so before.
func (a *Access) Add(l Login) {
	if !a.hasUsed(l.SecretID) {
		a.use(l.SecretID)
		a.Logins = append([]Login{l}, a.Logins[:min(len(a.Logins), maxLogins-1)]...)
	}
}

// IsNew reports whether a grant has yet to be redeemed.
func (a *Access) IsNew(g Grant) bool { return !a.hasUsed(g.Token) }

// Redeem turns a grant into a login. It counts as used only once Vault has said
// so, and one that was spent already is no error.
func (a *Access) Redeem(ctx context.Context, g Grant) error {
	var answer struct{ Data Login }
	c := client{servers: a.Servers, token: g.Token}
	err := c.call(ctx, http.MethodPost, "sys/wrapping/unwrap", nil, &answer)
	if err != nil && !isRefusal(err, http.StatusBadRequest) {
		return err
	}
	a.use(g.Token)
	if answer.Data.SecretID != "" {
		a.Add(Login{g.RoleID, answer.Data.SecretID})
	}
	return nil
}

var unknownLogin = regexp.MustCompile(`(?i)invalid (role|secret)`)

// LogIn moves the first login that works to the front. It drops those that
// Vault does not know, since five tries with one would lock the role out.
func (a *Access) LogIn(ctx context.Context) (*Session, error) {
	c := client{servers: a.Servers}
	var refused error
	for _, login := range slices.Clone(a.Logins) {
		var answer struct {
			Auth struct {
				Token string `json:"client_token"`
			}
		}
		err := c.call(ctx, http.MethodPost, "auth/approle/login", login, &answer)
		others := slices.DeleteFunc(slices.Clone(a.Logins), func(l Login) bool { return l == login })
		switch {
		case err == nil:
			a.Logins, c.token = append([]Login{login}, others...), answer.Auth.Token
			return &Session{client: c, mount: a.Mount}, nil
		case isRefusal(err, http.StatusBadRequest) && unknownLogin.MatchString(err.Error()):
			a.Logins = others
		case isRefusal(err, http.StatusBadRequest), isRefusal(err, http.StatusForbidden):
			refused = cmp.Or(refused, errors.WithType(errors.Annotate(err, "this unit's login is refused"), ErrNoLogin))
		default:
			return nil, err
		}
	}
	return nil, cmp.Or(refused, error(ErrNoLogin))
}
