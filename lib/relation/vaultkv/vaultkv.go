// Package vaultkv speaks the vault-kv interface of the machine charm vault, on
// which each unit asks for a login to its application's mount.
package vaultkv

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/certs"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/internal/wire"
	"github.com/muster-charm/muster/lib/vault"
)

// Endpoint is the control plane's name for its side of the relation.
const Endpoint = "vault-kv"

// Request is what a unit asks for.
type Request struct {
	Mount string
	// Name is the prefix of the answers, and names the unit's role in Vault.
	Name              string
	Address, Hostname string
}

// NewRequest keeps the mount and the name that the unit's databag has: the key
// lies under the one, and the unit's login belongs to the other.
func NewRequest(env hooktool.Env, own hooktool.Bag, address, hostname string) Request {
	return Request{
		Mount:   cmp.Or(own["secret_backend"], "charm-"+env.ModelUUID+"-"+env.Application()),
		Name:    cmp.Or(own["unit_name"], env.ModelUUID+"-"+env.Unit),
		Address: address, Hostname: hostname,
	}
}

// Bag returns the request as the unit's databag. All units share one key, so none is isolated.
func (r Request) Bag() hooktool.Bag {
	return hooktool.Bag{"secret_backend": r.Mount, "unit_name": r.Name, "access_address": r.Address, "hostname": r.Hostname, "isolated": "false"}
}

// Answer is what one vault unit says. Each gives a server, and whichever has
// led since the request gives a grant. A part that is missing is zero.
type Answer struct {
	Server vault.Server
	Grant  vault.Grant
}

var credential = regexp.MustCompile(`^[!-~]+$`)

const maxValue = 64 << 10

// Parse reads one vault unit's databag. No error quotes a value.
func (r Request) Parse(bag hooktool.Bag) (a Answer, err error) {
	var ca string
	for _, field := range []struct {
		key  string
		into *string
	}{{"vault_url", &a.Server.URL}, {"vault_ca", &ca}, {r.Name + "_role_id", &a.Grant.RoleID}, {r.Name + "_token", &a.Grant.Token}} {
		if text := bag[field.key]; len(text) > maxValue || text != "" && json.Unmarshal([]byte(text), field.into) != nil {
			return Answer{}, errors.Errorf("%s is not a JSON string of up to 64 KiB", field.key)
		}
	}
	if a.Server.URL = strings.TrimSuffix(a.Server.URL, "/"); a.Server.URL != "" && !isServerURL(a.Server.URL) {
		return Answer{}, errors.New("vault_url is not a URL such as https://10.0.0.2:8200")
	}
	if ca != "" {
		if a.Server.CA, err = base64.StdEncoding.DecodeString(ca); err == nil {
			_, err = certs.Parse(a.Server.CA)
		}
		if err != nil {
			return Answer{}, errors.New("vault_ca is not the base64 of a PEM certificate")
		}
	}
	if a.Grant.RoleID == "" || a.Grant.Token == "" {
		a.Grant = vault.Grant{}
	} else if !credential.MatchString(a.Grant.RoleID + a.Grant.Token) {
		return Answer{}, errors.New("this unit's role id or token has characters that Vault never uses")
	}
	return a, nil
}

func isServerURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (text == "https://"+u.Host || text == "http://"+u.Host) && (wire.IsIP(u.Hostname()) || wire.IsDNSName(u.Hostname()))
}
