package keys

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
)

const legacyIssuer = "kubernetes/serviceaccount"

var jwtEncoding = base64.RawURLEncoding

// EncodeSigningKey returns a service-account key as the API server reads it.
func EncodeSigningKey(key *rsa.PrivateKey) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
}

// SigningKey signs and verifies service-account tokens.
type SigningKey struct{ key *rsa.PrivateKey }

// ParseSigningKey reads an RSA key in PEM.
func ParseSigningKey(text []byte) (SigningKey, error) {
	if block, _ := pem.Decode(text); block != nil {
		if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
			return SigningKey{key}, nil
		}
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, isRSA := parsed.(*rsa.PrivateKey); isRSA {
			return SigningKey{key}, nil
		}
	}
	return SigningKey{}, errors.New("cannot read the service-account key: it is no RSA key in PEM")
}

// LegacyClaims are what the token in a service account's Secret says.
type LegacyClaims struct {
	Issuer     string `json:"iss"`
	Subject    string `json:"sub"`
	Namespace  string `json:"kubernetes.io/serviceaccount/namespace"`
	Secret     string `json:"kubernetes.io/serviceaccount/secret.name"`
	Account    string `json:"kubernetes.io/serviceaccount/service-account.name"`
	AccountUID string `json:"kubernetes.io/serviceaccount/service-account.uid"`
}

// Verify returns the claims of a legacy token that this key signed.
func (k SigningKey) Verify(tok token.Value) (claims LegacyClaims, ok bool) {
	parts := strings.Split(tok.Reveal(), ".")
	if len(parts) != 3 {
		return claims, false
	}
	payload, payloadErr := jwtEncoding.DecodeString(parts[1])
	signature, signatureErr := jwtEncoding.DecodeString(parts[2])
	digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	ok = payloadErr == nil && signatureErr == nil && rsa.VerifyPKCS1v15(&k.key.PublicKey, crypto.SHA256, digest[:], signature) == nil &&
		json.Unmarshal(payload, &claims) == nil && claims.Issuer == legacyIssuer
	return claims, ok
}

// Sign returns a legacy token, as the controller manager would make it.
func (k SigningKey) Sign(claims LegacyClaims) (token.Value, error) {
	claims.Issuer = legacyIssuer
	public, _ := x509.MarshalPKIXPublicKey(&k.key.PublicKey) // An RSA key always encodes.
	payload, _ := json.Marshal(claims)                       // So do strings.
	id := sha256.Sum256(public)
	header := `{"alg":"RS256","kid":"` + jwtEncoding.EncodeToString(id[:]) + `"}`
	signed := jwtEncoding.EncodeToString([]byte(header)) + "." + jwtEncoding.EncodeToString(payload)
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, k.key, crypto.SHA256, digest[:])
	return token.Value(signed + "." + jwtEncoding.EncodeToString(signature)), errors.Annotate(err, "cannot sign a service-account token")
}
