// Package stock reads what the stock kubernetes-control-plane charm leaves in a
// cluster: its tokens, who holds them, and the cluster's key and name.
package stock

import (
	"fmt"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
)

const (
	// charmSecretType marks the Secrets in which the stock charm looks for a
	// user's token. Its webhook accepts those of any type.
	charmSecretType = "juju.is/token-auth"
	// depositType marks a Secret that carries a token from one unit's disk to the leader.
	depositType = "muster.juju.is/token-auth"

	adminUser             = "admin"
	proxyUser             = "system:kube-proxy"
	controllerManagerUser = "system:kube-controller-manager"
	schedulerUser         = "system:kube-scheduler"
)

// Token is a token that the stock charm accepts.
type Token struct {
	identity.Foreign
	// Source says where it was found, for a message.
	Source string
}

// Tokens gathers tokens from their several places. The zero value is empty.
//
// Add them in the order in which the stock webhook looks: the admin kubeconfig,
// the token file, then Secrets. The first place to have a token says whose it is.
type Tokens struct {
	All []Token
	// Flaws says what was left out and why. It never holds a token.
	Flaws []string

	byValue map[token.Value]int
	// current is the token that the stock charm hands out for each user.
	current map[string]token.Value
}

// AddAdmin adds the token of a unit's /root/.kube/config, which needs no Secret.
func (ts *Tokens) AddAdmin(value token.Value) {
	if value != "" && !value.IsMuster() {
		ts.add("the admin kubeconfig", tokenfile.Row{Token: value, User: adminUser, UID: adminUser, Groups: []string{identity.MastersGroup}})
	}
}

// AddFile adds the rows of a token file, but for those that Muster minted. A
// bad line is a flaw, and a file with nothing else is an error.
func (ts *Tokens) AddFile(name string, content []byte) error {
	file, err := tokenfile.Parse(content)
	faults := file.Faults()
	if err == nil && len(file.Rows) == 0 && len(faults) > 0 {
		err = errors.New(faults[0].String())
	}
	if err != nil {
		return errors.Annotatef(err, "cannot read %s", name)
	}
	for _, fault := range faults {
		ts.Flaws = append(ts.Flaws, name+" "+fault.String())
	}
	for _, row := range file.Rows {
		// For a repeated user name the stock charm publishes the first row.
		if !row.Token.IsMuster() && ts.add(fmt.Sprintf("%s line %d", name, row.Line), row) && ts.current[row.User] == "" {
			ts.current[row.User] = row.Token
		}
	}
	return nil
}

// AddSecrets adds the Secrets of kube-system, which must be sorted by name. Of
// two with one token or one user, the stock charm goes by the last.
func (ts *Tokens) AddSecrets(secrets []kube.Secret) {
	handedOut := map[string]bool{}
	for _, secret := range slices.Backward(secrets) {
		row, isToken := secretRow(secret)
		if !isToken {
			continue
		}
		source := "Secret " + secret.Name
		// The stock user-create keeps the space in "dev, ops". Without it that
		// would be another group, with rights that the user never had.
		if groups := writableGroups(row.Groups); len(groups) < len(row.Groups) {
			ts.Flaws = append(ts.Flaws, source+": a group with spaces around it or unprintable text is dropped")
			row.Groups = groups
		}
		if ts.add(source, row) && secret.Type == charmSecretType && !handedOut[row.User] {
			ts.current[row.User], handedOut[row.User] = row.Token, true
		}
	}
}

// secretRow reads a Secret as the stock webhook does.
func secretRow(secret kube.Secret) (row tokenfile.Row, isToken bool) {
	row = tokenfile.Row{Token: token.Value(secret.Data["password"]), User: string(secret.Data["username"])}
	row.UID = row.User
	if secret.Type == depositType {
		row.UID = string(secret.Data["uid"])
	} else if end := strings.LastIndex(row.Token.Reveal(), "::"); end >= 0 {
		row.UID = row.Token.Reveal()[:end]
	}
	row.Groups = strings.FieldsFunc(string(secret.Data["groups"]), func(r rune) bool { return r == ',' })
	return row, row.Token != "" && row.User != ""
}

func writableGroups(groups []string) []string {
	return slices.DeleteFunc(slices.Clone(groups), func(group string) bool {
		return tokenfile.Row{Token: "t", User: "u", Groups: []string{group}}.Validate() != nil
	})
}

// add reports whether the token is now in the set.
func (ts *Tokens) add(source string, row tokenfile.Row) bool {
	if ts.Has(row.Token) {
		return true
	}
	err := row.Validate()
	if row.Token.IsMuster() {
		err = identity.ErrMusterMade
	}
	if err != nil {
		ts.Flaws = append(ts.Flaws, fmt.Sprintf("%s: %v", source, err))
		return false
	}
	if ts.byValue == nil {
		ts.byValue, ts.current = map[token.Value]int{}, map[string]token.Value{}
	}
	subject := identity.Subject{User: row.User, UID: row.UID}
	if len(row.Groups) > 0 {
		subject.Groups = row.Groups
	}
	ts.byValue[row.Token] = len(ts.All)
	ts.All = append(ts.All, Token{Foreign: identity.Foreign{Value: row.Token, Subject: subject}, Source: source})
	return true
}

// Has reports whether the set holds a token.
func (ts *Tokens) Has(value token.Value) bool {
	_, found := ts.byValue[value]
	return found
}

// Subject returns who a token's bearer is.
func (ts *Tokens) Subject(value token.Value) (identity.Subject, bool) {
	if i, found := ts.byValue[value]; found {
		return ts.All[i].Subject, true
	}
	return identity.Subject{}, false
}

// Foreign returns All as the ledger takes it.
func (ts *Tokens) Foreign() []identity.Foreign {
	foreign := make([]identity.Foreign, len(ts.All))
	for i, t := range ts.All {
		foreign[i] = t.Foreign
	}
	return foreign
}

// Deposit returns a Secret with the given id that every stock webhook accepts
// as t, and that the stock charm itself never hands out.
func (t Token) Deposit(id string) kube.Secret {
	return kube.Secret{
		Meta: kube.Meta{Name: "muster-token-" + id},
		Type: depositType,
		Data: map[string][]byte{
			"password": []byte(t.Value.Reveal()), "username": []byte(t.User),
			"uid": []byte(t.UID), "groups": []byte(strings.Join(t.Groups, ",")),
		},
	}
}

// SpentDeposits returns the names of the deposits whose token has reached a ledger.
func SpentDeposits(secrets []kube.Secret, ledger identity.Index) (names []string) {
	for _, secret := range secrets {
		if row, _ := secretRow(secret); secret.Type == depositType && errors.Is(ledger.Adoptable(row.Token), identity.ErrKnown) {
			names = append(names, secret.Name)
		}
	}
	return names
}

// DeadSecrets returns the names of the Secrets that hold a revoked token. With
// spareCharms it leaves out those that a stock unit would only make again, and
// reports whether there are any.
func DeadSecrets(secrets []kube.Secret, revoked []token.Hash, spareCharms bool) (names []string, spared bool) {
	dead := make(map[token.Hash]bool, len(revoked))
	for _, hash := range revoked {
		dead[hash] = true
	}
	for _, secret := range secrets {
		row, isToken := secretRow(secret)
		switch {
		case !isToken || !dead[row.Token.Hash()]:
		case spareCharms && secret.Type == charmSecretType && charmMakes(row.User):
			spared = true
		default:
			names = append(names, secret.Name)
		}
	}
	return names, spared
}

func charmMakes(user string) bool {
	return identity.Subject{User: user}.OfUnit() || slices.Contains([]string{adminUser, proxyUser, controllerManagerUser, schedulerUser}, user)
}
