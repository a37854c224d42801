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

// RBAC returns the roles and bindings that every cluster needs, and the narrow
// client-role.
func RBAC() ([]kube.Object, error) {
	return renderManifest("rbac.yaml", nil)
}

// NodeAdmission returns the registration of the admission webhook at url, which
// may present any of the PEM certificates in caBundle.
func NodeAdmission(url string, caBundle []byte) ([]kube.Object, error) {
	return renderManifest("admission.yaml", struct{ URL, CABundle string }{url, base64.StdEncoding.EncodeToString(caBundle)})
}

// CoreDNS returns the cluster DNS for domain, which must be a valid DNS name,
// with its image from registry.
func CoreDNS(domain, registry string) ([]kube.Object, error) {
	return renderManifest("coredns.yaml", struct{ Domain, Registry string }{domain, registry})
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
