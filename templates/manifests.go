package templates

import (
	"bytes"
	"embed"
	"encoding/base64"
	"strconv"
	"text/template"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/kube"
)

//go:embed manifests/*.yaml
var manifestFiles embed.FS

// RBAC returns the roles and bindings that every cluster needs.
func RBAC() (kube.Set, error) {
	return renderSet("rbac", nil, kube.ClusterRoles, kube.ClusterRoleBindings, kube.Roles, kube.RoleBindings)
}

// Admission returns the registration of the admission webhook at url, which
// may present any of the PEM certificates in caBundle.
func Admission(url string, caBundle []byte) (kube.Set, error) {
	return renderSet("admission", registration{url, base64.StdEncoding.EncodeToString(caBundle)}, mutatingWebhooks, validatingWebhooks)
}

// Joining returns what lets machines claim node names. Its arguments are those of
// Admission. No kind of definition is listed, as deleting one deletes its objects.
func Joining(url string, caBundle []byte) (kube.Set, error) {
	return renderSet("joining", registration{url + "/joined", base64.StdEncoding.EncodeToString(caBundle)},
		mutatingWebhooks, validatingWebhooks, kube.ClusterRoles, kube.ClusterRoleBindings, kube.Roles, kube.RoleBindings)
}

type registration struct{ URL, CABundle string }

var (
	mutatingWebhooks   = kube.Kind{APIVersion: "admissionregistration.k8s.io/v1", Name: "MutatingWebhookConfiguration"}
	validatingWebhooks = kube.Kind{APIVersion: "admissionregistration.k8s.io/v1", Name: "ValidatingWebhookConfiguration"}
)

func renderSet(name string, data any, kinds ...kube.Kind) (kube.Set, error) {
	objects, err := renderManifest(name+".yaml", data)
	return kube.Set{Name: name, Kinds: kinds, Objects: objects}, err
}

func renderManifest(name string, data any) ([]kube.Object, error) {
	var text bytes.Buffer
	t, err := template.New(name).Funcs(template.FuncMap{"quote": strconv.Quote}).ParseFS(manifestFiles, "manifests/"+name)
	if err == nil {
		err = t.Execute(&text, data)
	}
	if err != nil {
		return nil, errors.Annotatef(err, "cannot render %s", name)
	}
	return kube.ParseManifest(text.Bytes())
}
