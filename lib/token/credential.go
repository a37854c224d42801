package token

import "strings"

const (
	// CredentialKey is where Kubernetes' own authenticators name the credential
	// that a request used. The audit log records it under user.extra.
	CredentialKey = "authentication.kubernetes.io/credential-id"
	// CredentialPrefix comes before a token's id there.
	CredentialPrefix = "MusterTokenID="
)

// Bearer returns the id of the token behind a user's extra fields, or "".
func Bearer(extra map[string][]string) string {
	for _, credential := range extra[CredentialKey] {
		if id, ours := strings.CutPrefix(credential, CredentialPrefix); ours {
			return id
		}
	}
	return ""
}
