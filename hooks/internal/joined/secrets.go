package joined

import (
	"regexp"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/join"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
)

const secretsSet = "join-tokens"

var secretName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?/[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?){0,2}$`)

// checkSecret refuses a Secret that Muster could not write, or would take from someone.
func (f Feature) checkSecret(u *reactive.Unit, secret string) error {
	client, err := f.API(u)
	if err != nil {
		return err
	}
	namespace, name, _ := strings.Cut(secret, "/")
	home, err := client.Live(u.Context(), kube.Namespaces.Object("", namespace))
	if err != nil {
		return err
	} else if !home.Exists() {
		return errors.Errorf("namespace %s does not exist; create it first", namespace)
	}
	live, err := client.Live(u.Context(), kube.Secrets.Object(namespace, name))
	if err == nil && live.Exists() && !live.Of(secretsSet) {
		return errors.Errorf("Secret %s exists, and is not Muster's; delete it, or name another", secret)
	}
	return err
}

// keepSecrets gives each Secret its join token and boot data, under the keys of
// Cluster API's bootstrap data. While a revoked token's successor is on its way
// the Secret stays, for whatever watches it.
func (f Feature) keepSecrets(u *reactive.Unit, client *kube.Client, l *identity.Ledger) error {
	if !l.Joining.UsedSecrets {
		return nil
	}
	set, awaited := kube.Set{Name: secretsSet, Kinds: []kube.Kind{kube.Secrets}}, map[string]bool{}
	for _, h := range l.Joiners() {
		secret := h.Invitation.Secret
		t, has := h.JoinToken()
		if awaited[secret] = !has; secret == "" || !has {
			continue
		}
		boot, err := f.bootData(u, h.Invitation)
		if err != nil {
			return err
		}
		boot.Token = t.Value.Value
		namespace, name, _ := strings.Cut(secret, "/")
		set.Objects = append(set.Objects, kube.SecretObject(namespace, name, map[string][]byte{
			"token": []byte(boot.Token.Reveal()), "value": join.CloudInit(boot), "format": []byte("cloud-config"),
		}))
	}
	set.Leave = func(live kube.Object) bool {
		secret := live.Namespace + "/" + live.Name
		if !live.Of(secretsSet) {
			u.Report(reactive.Blocked("cannot keep a join token in Secret %s, which is not Muster's: delete it", secret))
			return true
		}
		return awaited[secret]
	}
	return model.Ensure(u, client, set, "to be rid of it, run revoke-tokens with its token-id and reissue=false")
}
