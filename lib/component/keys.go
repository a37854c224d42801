package component

import (
	"bytes"
	"slices"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/keys"
)

// verifyingKeysFile exists only while the service-account key rotates.
const verifyingKeysFile = host.StateDir + "/service-account-keys.pem"

// verifyingKeys gives nothing while the signing key is the only one.
func verifyingKeys(s keyring.Set) (text []byte) {
	if len(s.Keys) < 2 {
		return nil
	}
	for _, key := range s.Trusted() {
		text = append(append(text, bytes.TrimSpace(key.Secret)...), '\n')
	}
	return text
}

// frontProxy returns the active key's certificates, with the front-proxy CA of every trusted key.
func frontProxy(s keyring.Set) (keys.Derived, error) {
	all, err := keys.Derive(s.Active().Secret)
	if err != nil {
		return all, err
	}
	for _, key := range s.Trusted()[1:] {
		other, err := keys.Derive(key.Secret)
		if err != nil {
			return all, err
		}
		all.FrontProxyCA = append(all.FrontProxyCA, other.FrontProxyCA...)
	}
	return all, nil
}

// kubeletCAs gives nothing while the cluster's CA is the only one.
func kubeletCAs(in APIServer) (text []byte, err error) {
	if !in.JoinedNodes {
		return nil, nil
	}
	text = slices.Concat(bytes.TrimSpace(in.Certificates.CA), []byte("\n"))
	// In order of age, so that promoting a key changes nothing here.
	for _, key := range in.Keys[keyring.KubeletServing].Keys {
		ca, err := keys.ServingCA(key.Secret)
		if err != nil {
			return nil, err
		}
		text = append(text, ca.Cert...)
	}
	return text, nil
}
