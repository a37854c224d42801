package kube

import (
	"context"
	"net/url"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
)

// ExtensionTrust is the ConfigMap, in SystemNamespace, that tells extension API
// servers whom to trust. API servers only ever add to it.
const ExtensionTrust = "extension-apiserver-authentication"

// ConfigMap is a Kubernetes ConfigMap.
type ConfigMap struct {
	Meta `json:"metadata"`
	Data map[string]string `json:"data"`
}

func configMapPath(namespace, name string) string {
	return namespacePath(namespace) + "/configmaps/" + url.PathEscape(name)
}

// ConfigMap returns a ConfigMap.
func (c *Client) ConfigMap(ctx context.Context, namespace, name string) (m ConfigMap, err error) {
	err = c.get(ctx, configMapPath(namespace, name), &m)
	return m, errors.Annotatef(err, "cannot read ConfigMap %s/%s", namespace, name)
}

// PatchConfigMap sets some keys of a ConfigMap, unless it has changed since it was read.
func (c *Client) PatchConfigMap(ctx context.Context, read ConfigMap, data map[string]string) error {
	err := c.patch(ctx, configMapPath(read.Namespace, read.Name), ConfigMap{Meta{ResourceVersion: read.ResourceVersion}, data})
	return errors.Annotatef(err, "cannot change ConfigMap %s/%s", read.Namespace, read.Name)
}

// TokenSecret is a Secret that holds a service account's legacy token.
type TokenSecret struct {
	Meta `json:"metadata"`
	Data struct {
		Token []byte `json:"token"`
	} `json:"data"`
}

// Token returns the token.
func (s TokenSecret) Token() token.Value { return token.Value(s.Data.Token) }

// LastUsed returns the day on which an API server last saw the token, if any did.
func (s TokenSecret) LastUsed() string { return s.Labels["kubernetes.io/legacy-token-last-used"] }

// Invalidated reports whether Kubernetes refuses the token, for long disuse.
func (s TokenSecret) Invalidated() bool {
	return s.Labels["kubernetes.io/legacy-token-invalid-since"] != ""
}

// TokenSecrets returns the TokenSecrets of every namespace.
func (c *Client) TokenSecrets(ctx context.Context) ([]TokenSecret, error) {
	secrets, err := list[TokenSecret](ctx, c, "/api/v1/secrets", url.Values{"fieldSelector": {"type=kubernetes.io/service-account-token"}})
	return secrets, errors.Annotate(err, "cannot list the Secrets of service accounts")
}

// ReplaceToken puts a token in a Secret, unless that has changed since it was read.
func (c *Client) ReplaceToken(ctx context.Context, read TokenSecret, tok token.Value) error {
	patch := TokenSecret{Meta: Meta{ResourceVersion: read.ResourceVersion}}
	patch.Data.Token = []byte(tok.Reveal())
	err := c.patch(ctx, namespacePath(read.Namespace)+"/secrets/"+url.PathEscape(read.Name), patch)
	return errors.Annotatef(err, "cannot reissue Secret %s/%s", read.Namespace, read.Name)
}
