package stock

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/juju"
)

const noMoreRows = "# File-based authentication was removed in Charmed Kubernetes 1.19\n"

// serveReactiveSecrets is the work of 1.19 on tokens, whose Secrets the releases
// up to 1.28 keep. A Secret is named for its uid, so a worker's replaces that of
// the unit with the same number in another application.
func (h hook) serveReactiveSecrets() {
	h.startWebhookAndAPIServer()
	secrets := h.secretsByUser()
	apply := func(uid, user, group string) string {
		if s, found := secrets[user]; found {
			return string(s.Data["password"])
		}
		name, password := notInNames.ReplaceAllString(uid, "-")+"-token-auth", uid+"::"+rand.Text()
		h.Do(h.AdminToken(), http.MethodDelete, secretsPath+"/"+name, "")
		h.kubectl(http.MethodPost, secretsPath, newSecret(name, secretType, password, user, group))
		return password
	}
	admin, proxy := apply("admin", "admin", "system:masters"), apply("kube-proxy", "system:kube-proxy", "")
	apply("kube-controller-manager", "system:kube-controller-manager", "")
	apply("system:kube-scheduler", "system:kube-scheduler", "")
	apply("system:monitoring", "system:monitoring", "")
	for _, path := range AdminKubeconfigs {
		h.writeKubeconfig(path, "admin", fmt.Sprintf("token: %q", admin))
	}
	h.write(host.TokenFile, noMoreRows)
	_, bare, _ := strings.Cut(admin, "::")
	h.write(host.TokenFile+".pre-secrets", bare+`,admin,admin,"system:masters"`+"\n")

	if !h.leads {
		h.publish("kube-control", juju.Bag{"creds": ""})
		return
	}
	if settings, err := h.tools.LeaderSettings(); err == nil && settings[host.TokenFile] == "" {
		h.App.SetLeaderSettings(juju.Bag{host.TokenFile: noMoreRows})
	}
	creds := h.publishedCreds()
	for _, r := range h.remotes("kube-control") {
		if user := r.bag["kubelet_user"]; user != "" && creds[user] == nil {
			_, number, _ := strings.Cut(r.unit, "/")
			own := apply("kubelet-"+number, user, r.bag["auth_group"])
			creds[user] = juju.Bag{"scope": r.unit, "client_token": admin, "kubelet_token": own, "proxy_token": proxy}
		}
	}
	h.publish("kube-control", juju.Bag{"creds": encode(creds)})
}
