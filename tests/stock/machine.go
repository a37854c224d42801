package stock

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/webhook"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/kubebin"
	"github.com/muster-charm/muster/tests/machine"
	"github.com/muster-charm/muster/tests/proc"
)

// The systemd units of the stock charm's API server and webhook.
const (
	APIServerUnit = "snap.kube-apiserver.daemon.service"
	WebhookUnit   = "cdk.master.auth-webhook.service"
)

const webhookConfig = "/root/cdk/auth-webhook/auth-webhook-conf.yaml"

// unit is one machine that the stock charm has run on.
type unit struct {
	*Site
	*cluster.ControlPlane
	webhookPort int
	dry         dryServer
}

func (s *Site) unit(u *juju.Unit) *unit {
	cp := s.On(u)
	if s.units[cp] == nil {
		made := &unit{Site: s, ControlPlane: cp, webhookPort: 5000}
		if s.options.Mode == cluster.Packed {
			s.check(proc.ReservePorts(&made.webhookPort))
		} else {
			cp.Authenticate, made.dry.stores = made.authenticate, map[string]*webhook.Store{}
		}
		s.units[cp] = made
	}
	return s.units[cp]
}

func (u *unit) venv() string { return filepath.Join(u.CharmDir, "venv") }

// read returns "" for a missing file.
func (u *unit) read(path string) string {
	text, _ := u.Host.ReadFile(path)
	return string(text)
}

func (u *unit) write(path, content string) (changed bool) {
	changed, err := u.Host.WriteFile(path, []byte(content), 0o600)
	u.check(err)
	return changed
}

func (u *unit) run(name string, args ...string) {
	_, err := u.Host.Run(name, args...)
	u.check(err)
}

func (u *unit) installSnaps(channel string) {
	for _, snap := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		u.run("snap", "install", snap, "--channel="+channel)
	}
	for _, snap := range []string{"kubelet", "kube-proxy", "kubectl"} {
		u.run("snap", "install", snap, "--channel="+channel, "--classic")
	}
}

// configure reports whether it restarted the snap's daemon.
func (u *unit) configure(snap string, args []string, stale bool) bool {
	words := make([]string, len(args))
	for i, arg := range args {
		flag, value, _ := strings.Cut(arg, "=")
		words[i] = flag + `="` + value + `"`
	}
	daemon, text := "snap."+snap+".daemon", strings.Join(words, " ")
	if !stale && u.Machine.Active(daemon) && u.read("/var/snap/"+snap+"/current/args") == text+"\n" {
		return false
	}
	u.run("snap", "set", snap, "args="+text)
	u.run("systemctl", "restart", daemon)
	return true
}

func (u *unit) startWebhook() {
	self, err := os.Executable()
	u.check(err)
	address, program := host.LocalAddress(u.webhookPort), filepath.Join(u.venv(), machine.StockWebhook)
	err = proc.WriteProgram(func() error {
		_, err := u.Host.WriteFile(strings.TrimPrefix(program, u.Host.Root), []byte(kubebin.Wrapper(self, webhookArg, u.Host.Root, address)), 0o755)
		return err
	})
	u.check(err)
	server := address + "/v1"
	if u.options.Reactive {
		server = u.Address() + ":5000/v1beta1"
	}
	u.write(webhookConfig, fmt.Sprintf(`kind: Config
apiVersion: v1
current-context: authn
clusters: [{name: authn, cluster: {certificate-authority: %q, server: "https://%s"}}]
users: [{name: kube-apiserver}]
contexts: [{name: authn, context: {cluster: authn, user: kube-apiserver}}]
`, u.Host.Path(host.CACert), server))
	text := fmt.Sprintf("[Service]\nExecStart=%q\nRestart=always\n[Install]\nWantedBy=multi-user.target\n", program)
	if u.write("/etc/systemd/system/"+WebhookUnit, text) || !u.Machine.Active(WebhookUnit) {
		u.run("systemctl", "daemon-reload")
		u.run("systemctl", "restart", WebhookUnit)
	}
}

// startAPIServer takes the flags that say how to check a token.
func (u *unit) startAPIServer(stale bool, flags ...string) (restarted bool) {
	flags = append(flags,
		"--bind-address=127.0.0.1", "--secure-port="+strconv.Itoa(u.Host.Ports.APIServer), "--advertise-address="+u.Address(),
		"--etcd-servers="+u.Etcd.ConnectionString, "--service-cluster-ip-range=10.152.183.0/24",
		"--anonymous-auth=false", "--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction",
		"--service-account-issuer=https://kubernetes.default.svc", "--audit-log-path="+u.Host.Path(host.APIAuditLog),
		"--requestheader-allowed-names=system:kube-apiserver,client", "--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group", "--requestheader-extra-headers-prefix=X-Remote-Extra-")
	const auditPolicy = host.CDKDir + "/audit/audit-policy.yaml"
	u.write(auditPolicy, "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata}]\n")
	files := map[string]string{
		"audit-policy-file": auditPolicy,
		"tls-cert-file":     host.ServerCert, "tls-private-key-file": host.ServerKey, "client-ca-file": host.CACert,
		"etcd-cafile": host.EtcdCA, "etcd-certfile": host.EtcdCert, "etcd-keyfile": host.EtcdKey,
		"service-account-key-file": host.ServiceAccountKey, "service-account-signing-key-file": host.ServiceAccountKey,
		"requestheader-client-ca-file": host.CACert, "proxy-client-cert-file": host.ClientCert, "proxy-client-key-file": host.ClientKey,
	}
	if u.options.Encrypted {
		key := base64.StdEncoding.EncodeToString([]byte(EncryptionKey))
		u.write(host.EncryptionConfig, fmt.Sprintf(`kind: EncryptionConfig
apiVersion: v1
resources: [{resources: [secrets], providers: [{aescbc: {keys: [{name: key1, secret: %q}]}}, {identity: {}}]}]
`, key))
		files["encryption-provider-config"] = host.EncryptionConfig
	}
	for flag, path := range files {
		flags = append(flags, "--"+flag+"="+u.Host.Path(path))
	}
	slices.Sort(flags)
	return u.configure("kube-apiserver", flags, stale)
}

// writeKubeconfig takes the user's fields as the inside of a YAML map.
func (u *unit) writeKubeconfig(path, user, login string) {
	u.write(path, fmt.Sprintf(`kind: Config
apiVersion: v1
current-context: juju-context
clusters: [{name: juju-cluster, cluster: {server: %q, certificate-authority-data: %q}}]
contexts: [{name: juju-context, context: {cluster: juju-cluster, user: %[3]q}}]
users: [{name: %[3]q, user: {%[4]s}}]
`, u.Host.LocalAPIServer(), base64.StdEncoding.EncodeToString([]byte(u.read(host.CACert))), user, login))
}
