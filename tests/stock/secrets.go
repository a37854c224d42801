package stock

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/juju"
)

const (
	secretsPath = "/api/v1/namespaces/kube-system/secrets"
	secretType  = "juju.is/token-auth"
)

// AdminKubeconfigs are the files in which the stock charm puts its admin token.
var AdminKubeconfigs = []string{host.AdminKubeconfig, "/home/ubuntu/.kube/config", "/home/ubuntu/config", "/root/snap/cdk-addons/common/kubeconfig"}

type secret struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Type string            `json:"type"`
	Data map[string][]byte `json:"data"`
}

type secretList struct{ Items []secret }

func newSecret(name, kind, password, user, groups string) string {
	s := secret{Type: kind, Data: map[string][]byte{"password": []byte(password), "username": []byte(user), "groups": []byte(groups)}}
	s.Metadata.Name = name
	return encode(s)
}

func (h hook) startWebhookAndAPIServer() {
	h.startWebhook()
	restarted := h.startAPIServer(false,
		"--authentication-token-webhook-config-file="+h.Host.Path(webhookConfig), "--authentication-token-webhook-cache-ttl=1m0s")
	if !h.Host.Exists(host.AdminKubeconfig) {
		h.writeKubeconfig(host.AdminKubeconfig, "admin", "token: "+rand.Text())
	}
	if restarted {
		h.awaitAPIServer(h.AdminToken())
	}
}

// serveSecrets is the work of 1.35 on tokens.
func (h hook) serveSecrets() {
	h.startWebhookAndAPIServer()
	secrets := h.secretsByUser()
	login := func(uid, user, group string) string {
		return fmt.Sprintf("token: %q", h.tokenFor(secrets, uid, user, group))
	}
	admin := login("admin", "admin", "system:masters")
	for _, path := range AdminKubeconfigs {
		h.writeKubeconfig(path, "admin", admin)
	}
	node := strings.ToLower(h.Host.Hostname)
	h.writeKubeconfig("/root/cdk/kubecontrollermanagerconfig", "kube-controller-manager", login("kube-controller-manager", "system:kube-controller-manager", ""))
	h.writeKubeconfig("/root/cdk/kubeschedulerconfig", "kube-scheduler", login("system:kube-scheduler", "system:kube-scheduler", ""))
	h.writeKubeconfig("/root/cdk/kubeconfig", "kubelet", login(h.Name, "system:node:"+node, "system:nodes"))
	h.writeKubeconfig("/root/cdk/kubeproxyconfig", "kube-proxy", login("kube-proxy", "system:kube-proxy", ""))
	h.tokenFor(secrets, h.Name, "system:cos:"+node, "system:cos")

	if !h.leads {
		h.publish("kube-control", juju.Bag{"creds": ""})
		return
	}
	h.answerWorkers(secrets)
	h.answerScrapers(secrets)
}

func (u *unit) awaitAPIServer(admin token.Value) {
	u.Eventually("the stock API server is ready", func() bool {
		status, _, _ := u.Try(admin, http.MethodGet, "/readyz", "")
		return status == http.StatusOK
	})
}

// kubectl logs in with /root/.kube/config, and so through the unit's own webhook.
func (u *unit) kubectl(method, path, body string) []byte {
	status, response := u.Do(u.AdminToken(), method, path, body)
	if status >= http.StatusMultipleChoices {
		u.check(errors.Errorf("%s %s gave %d on %s: %s", method, path, status, u.Name, response))
	}
	return response
}

func (u *unit) secretsByUser() map[string]secret {
	var list secretList
	u.check(json.Unmarshal(u.kubectl(http.MethodGet, secretsPath+"?fieldSelector=type="+secretType, ""), &list))
	byUser := map[string]secret{}
	for _, s := range list.Items {
		byUser[string(s.Data["username"])] = s
	}
	return byUser
}

var notInNames = regexp.MustCompile(`[^0-9a-z.-]+`)

// tokenFor makes a Secret for a user that has none.
func (u *unit) tokenFor(secrets map[string]secret, uid, user, group string) string {
	s, found := secrets[user]
	if !found {
		name := strings.ToLower("auth-" + notInNames.ReplaceAllString(uid, "-") + "-" + rand.Text()[:10])
		u.check(json.Unmarshal(u.kubectl(http.MethodPost, secretsPath, newSecret(name, secretType, uid+"::"+rand.Text(), user, group)), &s))
		secrets[user] = s
	}
	return string(s.Data["password"])
}

// publishedCreds merges what the unit has on all its relations, each of which gets all of it.
func (h hook) publishedCreds() map[string]juju.Bag {
	creds := map[string]juju.Bag{}
	for _, id := range h.relations("kube-control") {
		own, err := h.tools.UnitBag(id, h.Name)
		h.check(err)
		if text := own["creds"]; text != "" {
			h.check(json.Unmarshal([]byte(text), &creds))
		}
	}
	return creds
}

func (h hook) answerWorkers(secrets map[string]secret) {
	creds, remotes := h.publishedCreds(), h.remotes("kube-control")
	admin, proxy := string(secrets["admin"].Data["password"]), string(secrets["system:kube-proxy"].Data["password"])
	for _, r := range remotes {
		user := r.bag["kubelet_user"]
		if user == "" {
			continue
		}
		own := h.tokenFor(secrets, r.unit, user, r.bag["auth_group"])
		if !strings.Contains(r.bag["schema_vers"], "1") {
			creds[user] = juju.Bag{"scope": r.unit, "client_token": admin, "kubelet_token": own, "proxy_token": proxy}
		} else if uri := h.putSecret(r, user, juju.Bag{"client-token": admin, "kubelet-token": own, "proxy-token": proxy, "endpoint": "kube-control"}); uri != "" {
			creds[user] = juju.Bag{"scope": r.unit, "client_token": "", "kubelet_token": "", "proxy_token": "", "secret-id": uri}
		}
	}
	for user, entry := range creds {
		if slices.ContainsFunc(remotes, func(r remote) bool { return r.unit == entry["scope"] }) {
			continue
		}
		delete(creds, user)
		if s, found := secrets[user]; found {
			h.kubectl(http.MethodDelete, secretsPath+"/"+s.Metadata.Name, "")
		}
	}
	h.publish("kube-control", juju.Bag{"creds": encode(creds)})
}

// putSecret returns the URI only of a Juju secret that it made or changed.
func (h hook) putSecret(r remote, user string, content juju.Bag) (uri string) {
	old, err := h.tools.SecretByLabel(user + "-creds")
	switch {
	case errors.Is(err, errors.NotFound):
		uri, err = h.tools.AddSecret(user+"-creds", content)
	case err == nil && maps.Equal(old, content):
		return ""
	case err == nil:
		info, infoErr := h.tools.SecretInfo(user + "-creds")
		h.check(infoErr)
		uri, err = "secret:"+info.ID[strings.LastIndexAny(info.ID, ":/")+1:], h.tools.SetSecret(info.ID, user+"-creds", content)
	}
	h.check(err)
	h.check(h.tools.GrantSecret(uri, r.relation, r.unit))
	return uri
}

func (h hook) answerScrapers(secrets map[string]secret) {
	tokens := map[string]string{}
	for _, r := range h.remotes("tokens") {
		var requests map[string]string
		if text := r.bag["requests"]; text != "" {
			h.check(json.Unmarshal([]byte(text), &requests))
		}
		for user, group := range requests {
			tokens[user] = h.tokenFor(secrets, r.unit, user, group)
		}
	}
	h.publish("tokens", juju.Bag{"tokens": encode(tokens)})
}

// AddSecret puts a token in a Secret of kube-system, as a person or an older release would.
func (s *Site) AddSecret(name, kind, password, user, groups string) token.Value {
	s.t.Helper()
	s.MustAdmin(http.MethodPost, secretsPath, newSecret(name, kind, password, user, groups), nil)
	return token.Value(password)
}

// SecretTokens returns the token in each Secret of kube-system, by the Secret's name.
func (s *Site) SecretTokens() map[string]token.Value {
	s.t.Helper()
	var list secretList
	s.MustAdmin(http.MethodGet, secretsPath, "", &list)
	tokens := map[string]token.Value{}
	for _, item := range list.Items {
		if password := item.Data["password"]; len(password) > 0 {
			tokens[item.Metadata.Name] = token.Value(password)
		}
	}
	return tokens
}

// Age gives a settled 1.35 cluster what years of upgrades and people leave in
// one. It returns every token that the leader then accepts: those in Secrets by
// the Secret's name, and a row of its token file as "row".
func (s *Site) Age() map[string]token.Value {
	s.t.Helper()
	s.AddSecret("kubelet-0-token-auth", secretType, "kubelet-0::Aa11", "system:node:gone-in-1-19", "system:nodes")
	s.AddSecret("auth-metal-9-x7k2m9q4ab", secretType, "metal/9::Bb22", "system:node:gone-in-1-30", "system:nodes")
	s.AddSecret("auth-system-monitoring-q4abx7k2m9", secretType, "system:monitoring::Cc33", "system:monitoring", "")
	s.AddSecret("auth-ann-1111111111", secretType, "ann::Dd44", "ann", "dev,ops")
	s.AddSecret("auth-ann-2222222222", secretType, "ann::Ee55", "ann", "dev")
	s.AddSecret("made-by-hand", "Opaque", `p@ss,"word"`, "bob", "qa")
	for _, cp := range s.ControlPlanes() {
		text := noMoreRows + "\n"
		if cp.IsLeader() {
			text += `Ff66,carol,carol-uid,"dev,qa"` + "\n"
		}
		cp.WriteFile(host.TokenFile, []byte(text))
	}
	tokens := s.SecretTokens()
	tokens["row"] = "Ff66"
	return tokens
}
