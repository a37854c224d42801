package host

// Paths that the stock charm also uses, and that subordinates and operators
// rely on. Like every path here, they are relative to Host.Root.
const (
	CDKDir            = "/root/cdk"
	TokenFile         = CDKDir + "/known_tokens.csv"
	CACert            = CDKDir + "/ca.crt"
	ServerCert        = CDKDir + "/server.crt"
	ServerKey         = CDKDir + "/server.key"
	ClientCert        = CDKDir + "/client.crt"
	ClientKey         = CDKDir + "/client.key"
	APIAuditLog       = CDKDir + "/audit/audit.log"
	EtcdCA            = CDKDir + "/etcd/client-ca.pem"
	EtcdCert          = CDKDir + "/etcd/client-cert.pem"
	EtcdKey           = CDKDir + "/etcd/client-key.pem"
	ServiceAccountKey = CDKDir + "/serviceaccount.key"
	AdminKubeconfig   = "/root/.kube/config"
	// UbuntuHome belongs to the login user, who gets kubeconfigs there.
	UbuntuHome = "/home/ubuntu"
	// StockWebhookDir holds the stock charm's token webhook.
	StockWebhookDir = CDKDir + "/auth-webhook"
	// EncryptionConfig is left by the stock charm when it encrypts Secrets.
	EncryptionConfig = "/var/snap/kube-apiserver/common/encryption/encryption_config.yaml"
)

// Certificates returns the files that hold what other charms have issued, and which can expire.
func Certificates() []string { return []string{CACert, ServerCert, ClientCert, EtcdCA, EtcdCert} }

// Muster's own state.
const (
	StateDir    = CDKDir + "/muster"
	GuardFile   = StateDir + "/guard.json"
	UsageFile   = StateDir + "/usage.json"
	PoolsFile   = StateDir + "/pools.yaml"
	AuditFile   = StateDir + "/audit.jsonl"
	ForwardFile = StateDir + "/forward-url"
	ChangesFile = StateDir + "/changes.json"
	KeysFile    = StateDir + "/key-standings.json"
	WebhookCert = StateDir + "/webhook.crt"
	WebhookKey  = StateDir + "/webhook.key"
	// KubeletCAs is CACert and the CA of joined nodes' serving certificates, from the first join token on.
	KubeletCAs = StateDir + "/kubelet-cas.crt"
	// JoinedDir holds the files of lib/claim.
	JoinedDir = StateDir + "/joined"
	// EncryptionKeys is the encryption configuration that Muster writes. While that
	// holds Vault's key it is kept elsewhere, and EncryptionOutline has the rest of it.
	EncryptionKeys    = StateDir + "/encryption.yaml"
	EncryptionOutline = StateDir + "/encryption-outline.yaml"
	VaultAccess       = StateDir + "/vault.json"
	// VaultEncryptionConfig holds Vault's key. It is in memory, in the one such folder that the snap may read.
	VaultEncryptionConfig = "/run/snap.kube-apiserver/encryption.yaml"
	// StockKubeconfig links to AdminKubeconfig for as long as the webhook is to
	// accept the stock charm's token Secrets too.
	StockKubeconfig = StateDir + "/stock-kubeconfig"
	// Binary is the copy of muster that the webhook runs from. It is on PATH,
	// and outlives the charm directory.
	Binary = "/usr/local/bin/muster"
)
