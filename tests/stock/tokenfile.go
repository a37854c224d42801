package stock

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/juju"
)

// serveTokenFile is the work of 1.18 on tokens, with the fault that 1.19 brought
// to that file: a worker's row replaces that of the unit with the same number
// in another application.
func (h hook) serveTokenFile() {
	settings, err := h.tools.LeaderSettings()
	h.check(err)
	text := settings[host.TokenFile] + "\n"
	if h.leads {
		text = h.issueRows(strings.Fields(text))
		if text != settings[host.TokenFile] {
			h.App.SetLeaderSettings(juju.Bag{host.TokenFile: text})
		}
	}
	h.writeKubeconfig(host.AdminKubeconfig, "admin", "username: admin, password: Zz99")
	if h.startAPIServer(h.write(host.TokenFile, text), "--token-auth-file="+h.Host.Path(host.TokenFile)) {
		h.dry.tokenFile = text
		if admin := tokenOf(strings.Fields(text), "admin"); admin != "" {
			h.awaitAPIServer(token.Value(admin))
		}
	}
}

func (h hook) issueRows(rows []string) string {
	if len(rows) == 0 {
		rows = []string{
			rand.Text() + ",system:kube-controller-manager,kube-controller-manager",
			rand.Text() + ",system:kube-proxy,kube-proxy",
			rand.Text() + `,admin,admin,"system:masters"`,
			rand.Text() + ",system:monitoring,system:monitoring",
		}
	}
	creds := h.publishedCreds()
	for _, r := range h.remotes("kube-control") {
		user := r.bag["kubelet_user"]
		if user == "" || creds[user] != nil {
			continue
		}
		_, number, _ := strings.Cut(r.unit, "/")
		own, uid := rand.Text(), "kubelet-"+number
		rows = slices.DeleteFunc(rows, func(row string) bool { return strings.Split(row, ",")[2] == uid })
		rows = append(rows, fmt.Sprintf("%s,%s,%s,%q", own, user, uid, r.bag["auth_group"]))
		creds[user] = juju.Bag{"scope": r.unit, "client_token": tokenOf(rows, "admin"), "kubelet_token": own, "proxy_token": tokenOf(rows, "system:kube-proxy")}
	}
	h.publish("kube-control", juju.Bag{"creds": encode(creds)})
	return strings.Join(rows, "\n") + "\n"
}

func tokenOf(rows []string, user string) string {
	for _, row := range rows {
		if cells := strings.Split(row, ","); cells[1] == user {
			return cells[0]
		}
	}
	return ""
}
