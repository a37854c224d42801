package kube

import (
	"context"
	"net/http"
	"net/url"

	"github.com/juju/errors"
)

const namespacesPath = "/api/v1/namespaces"

func namespacePath(name string) string {
	return namespacesPath + "/" + url.PathEscape(name)
}

// Secret is a Kubernetes Secret, with its data decoded.
type Secret struct {
	Meta `json:"metadata"`
	Type string            `json:"type"`
	Data map[string][]byte `json:"data"`
}

type withData[T any] struct {
	header
	Data map[string]T `json:"data"`
}

// SecretObject returns a Secret for a Set.
func SecretObject(namespace, name string, data map[string][]byte) Object {
	return objectOf(withData[[]byte]{Secrets.named(namespace, name), data})
}

// ConfigMapObject returns a ConfigMap for a Set.
func ConfigMapObject(namespace, name string, data map[string]string) Object {
	return objectOf(withData[string]{ConfigMaps.named(namespace, name), data})
}

// Secrets returns every Secret in a namespace, sorted by name.
func (c *Client) Secrets(ctx context.Context, namespace string) ([]Secret, error) {
	secrets, err := list[Secret](ctx, c, namespacePath(namespace)+"/secrets", url.Values{})
	return secrets, errors.Annotatef(err, "cannot list the Secrets in %s", namespace)
}

// CreateSecret creates a Secret.
func (c *Client) CreateSecret(ctx context.Context, namespace string, secret Secret) error {
	err := c.create(ctx, namespacePath(namespace)+"/secrets", secret)
	return errors.Annotatef(err, "cannot create Secret %s/%s", namespace, secret.Name)
}

// DeleteSecret deletes a Secret. One that is already gone is no error.
func (c *Client) DeleteSecret(ctx context.Context, namespace, name string) error {
	err := c.remove(ctx, namespacePath(namespace)+"/secrets/"+url.PathEscape(name), nil)
	return errors.Annotatef(err, "cannot delete Secret %s/%s", namespace, name)
}

// DeleteConfigMap deletes a ConfigMap. One that is already gone is no error.
func (c *Client) DeleteConfigMap(ctx context.Context, namespace, name string) error {
	err := c.remove(ctx, configMapPath(namespace, name), nil)
	return errors.Annotatef(err, "cannot delete ConfigMap %s/%s", namespace, name)
}

// ServiceAddress returns a Service's cluster IP, or "" when the Service does
// not exist or has none.
func (c *Client) ServiceAddress(ctx context.Context, namespace, name string) (string, error) {
	var service struct {
		Spec struct {
			ClusterIP string `json:"clusterIP"`
		} `json:"spec"`
	}
	err := c.get(ctx, namespacePath(namespace)+"/services/"+url.PathEscape(name), &service)
	if errors.Is(err, errors.NotFound) || service.Spec.ClusterIP == "None" {
		return "", nil
	}
	return service.Spec.ClusterIP, errors.Annotatef(err, "cannot read Service %s/%s", namespace, name)
}

type namespace struct {
	Meta `json:"metadata"`
}

// Namespaces returns the name of every namespace, sorted.
func (c *Client) Namespaces(ctx context.Context) ([]string, error) {
	namespaces, err := list[namespace](ctx, c, namespacesPath, url.Values{})
	if err != nil {
		return nil, errors.Annotate(err, "cannot list namespaces")
	}
	names := make([]string, len(namespaces))
	for i, n := range namespaces {
		names[i] = n.Name
	}
	return names, nil
}

// CreateNamespace creates a namespace that carries its name as the label "name".
func (c *Client) CreateNamespace(ctx context.Context, name string) error {
	err := c.create(ctx, namespacesPath, namespace{Meta{Name: name, Labels: map[string]string{"name": name}}})
	return errors.Annotatef(err, "cannot create namespace %q", name)
}

// DeleteNamespace starts the deletion of a namespace and of everything in it.
func (c *Client) DeleteNamespace(ctx context.Context, name string) error {
	err := c.send(ctx, http.MethodDelete, namespacePath(name), "", nil, nil)
	return errors.Annotatef(err, "cannot delete namespace %q", name)
}
