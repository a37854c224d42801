package takeover

import (
	"io/fs"
	"strconv"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/stock"
	"github.com/muster-charm/muster/lib/token"
)

// Deposited reports whether the rows of this unit's token file are on
// their way to the leader in Secrets.
func Deposited(u *reactive.Unit) bool {
	return mark.Exists(u.Host) && u.Host.Exists(host.StockWebhookDir)
}

// localTokens returns the tokens that work on this unit with no Secret behind them.
func localTokens(u *reactive.Unit) (*stock.Tokens, error) {
	var local stock.Tokens
	local.AddAdmin(stock.AdminToken(u.Host))
	content, err := u.Host.ReadFile(host.TokenFile)
	if errors.Is(err, fs.ErrNotExist) {
		return &local, nil
	} else if err != nil {
		return nil, errors.Annotate(err, "cannot read the token file")
	}
	return &local, local.AddFile(host.TokenFile, content)
}

// depositTokens makes a Secret of each token that only this unit's disk has.
// That is how it reaches the leader, and no databag shows it.
func depositTokens(u *reactive.Unit, local *stock.Tokens) error {
	client, secrets, err := listStockSecrets(u)
	if err != nil {
		return err
	}
	var stored stock.Tokens
	stored.AddSecrets(secrets)
	isNew := func(token.Value) bool { return true }
	if o, err := ledger.Open(u); reactive.Fatal(err) {
		return err
	} else if err == nil {
		index := o.Alive().Index()
		isNew = func(value token.Value) bool { return index.Adoptable(value) == nil }
	}
	for _, t := range local.All {
		if stored.Has(t.Value) || !isNew(t.Value) {
			continue
		}
		id, err := token.NewID(u.Rand)
		if err != nil {
			return err
		}
		if err := client.CreateSecret(u.Context(), kube.SystemNamespace, t.Deposit(id)); err != nil {
			return err
		}
	}
	return nil
}

// stockClient logs in as /root/.kube/config does, whichever charm wrote it.
func stockClient(u *reactive.Unit) (*kube.Client, error) {
	admin := stock.AdminToken(u.Host)
	if admin == "" {
		return nil, errors.Errorf("cannot find a token in %s", host.AdminKubeconfig)
	}
	return model.AdminClient(u, admin)
}

func listStockSecrets(u *reactive.Unit) (*kube.Client, []kube.Secret, error) {
	client, err := stockClient(u)
	if err != nil {
		return nil, nil, err
	}
	secrets, err := client.Secrets(u.Context(), kube.SystemNamespace)
	return client, secrets, err
}

// reportFlaws puts the first flaw in the status, and all of them in the log.
func reportFlaws(u *reactive.Unit, flaws []string) {
	if len(flaws) == 0 {
		return
	}
	for _, flaw := range flaws[1:] {
		u.Log(hooktool.Warning, "not taken over: "+flaw)
	}
	more := ""
	if len(flaws) > 1 {
		more = " (juju debug-log has " + strconv.Itoa(len(flaws)-1) + " more)"
	}
	u.Notice("not taken over: %s%s", flaws[0], more)
}
