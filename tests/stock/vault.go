package stock

import (
	"encoding/json"
	"fmt"

	"github.com/muster-charm/muster/tests/juju"
)

// EncryptionKey is the key of a site that is Encrypted.
const EncryptionKey = "kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk"

// useVault spends the unit's first token, and leaves its login for vaultlocker.
// The encrypted volume is a plain folder here.
func (h hook) useVault(model string) {
	mount, name := "charm-"+model+"-"+h.App.Name, model+"-"+h.Name
	h.publish("vault-kv", juju.Bag{"secret_backend": mount, "unit_name": name, "access_address": h.Address(), "hostname": h.Host.Hostname, "isolated": "false"})
	answer, file := h.merged("vault-kv"), "/var/lib/charm/"+h.App.Name+"/vaultlocker.conf"
	var role, token string
	if h.read(file) != "" || json.Unmarshal([]byte(answer[name+"_role_id"]), &role) != nil || json.Unmarshal([]byte(answer[name+"_token"]), &token) != nil {
		return
	}
	h.write(file, fmt.Sprintf("# vaultlocker\n[vault]\nurl = %s\napprole = %s\nbackend = %s\nsecret_id = %s\n", h.Vault.URL, role, mount, h.Vault.Unwrap(token)))
	if h.leads {
		h.Vault.Write(mount+"/kv/app", map[string]string{"encryption_key": EncryptionKey})
	}
}
