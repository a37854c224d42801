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
	const version = "admissionregistration.k8s.io/v1"
	return renderSet("admission", struct{ URL, CABundle string }{url, base64.StdEncoding.EncodeToString(caBundle)},
		kube.Kind{APIVersion: version, Name: "MutatingWebhookConfiguration"}, kube.Kind{APIVersion: version, Name: "ValidatingWebhookConfiguration"})
}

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
