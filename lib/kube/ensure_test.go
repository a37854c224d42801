package kube_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/templates"
)

// ensure returns the writes that a set needed, and the objects whose edits were undone.
func (c *cluster) ensure(t *testing.T, sets ...kube.Set) (writes, undone []string) {
	t.Helper()
	require.NoError(t, c.Ready(t.Context()))
	for _, set := range sets {
		set.Undone = func(edited kube.Object) { undone = append(undone, edited.String()) }
		require.NoError(t, c.Ensure(t.Context(), set))
	}
	return c.writes(), undone
}

func parse(t *testing.T, manifest string) []kube.Object {
	t.Helper()
	objects, err := kube.ParseManifest([]byte(manifest))
	require.NoError(t, err)
	return objects
}

func testEnsure(t *testing.T, c *cluster) {
	ensure := func(domain, registry string) (writes, undone []string) {
		rbac, err := templates.RBAC()
		require.NoError(t, err)
		dns, err := templates.CoreDNS(templates.DNS{Domain: domain, Image: registry + "/coredns/coredns:1"})
		require.NoError(t, err)
		admission, err := templates.Admission("https://127.0.0.1:1/admit", c.server.CA.Cert)
		require.NoError(t, err)
		return c.ensure(t, rbac, dns, admission)
	}
	const deployment = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"
	_, undone := ensure("cluster.local", "a.example")
	assert.Empty(t, undone)
	address, err := c.ServiceAddress(t.Context(), kube.SystemNamespace, "kube-dns")
	require.NoError(t, err)
	assert.Regexp(t, `^10\.152\.183\.\d+$`, address)

	c.do(t, "PATCH", deployment, `{"spec":{"replicas":3}}`)
	writes, _ := ensure("cluster.local", "a.example")
	assert.Empty(t, writes)
	writes, undone = ensure("corp.example", "b.example:443/cdk")
	assert.Equal(t, []string{"PATCH", "PATCH"}, writes)
	assert.Empty(t, undone, "Muster's own change is no edit")
	assert.Contains(t, c.do(t, "GET", deployment, ""), `"image":"b.example:443/cdk/coredns/coredns:`)
	assert.Contains(t, c.do(t, "GET", deployment, ""), `"replicas":3`)

	for _, edit := range []struct{ object, path, patch string }{
		{"configmap/coredns", "/api/v1/namespaces/kube-system/configmaps/coredns", `{"data":null}`},
		{"service/kube-dns", "/api/v1/namespaces/kube-system/services/kube-dns", `{"spec":{"ports":[{"name":"dns","port":53,"protocol":"UDP"}]}}`},
		{"deployment.apps/coredns", deployment, `{"spec":{"template":{"spec":{"containers":[{"name":"coredns","image":"mine"}]}}}}`},
		{"clusterrolebinding.rbac.authorization.k8s.io/system:cos", bindings + "/system:cos", `{"subjects":[{"kind":"User","name":"ann"}]}`},
	} {
		c.do(t, "PATCH", edit.path, edit.patch)
		writes, undone = ensure("corp.example", "b.example:443/cdk")
		assert.Equal(t, []string{"PATCH"}, writes, edit.object)
		assert.Equal(t, []string{edit.object}, undone)
	}

	c.do(t, "DELETE", bindings+"/system:cos", "")
	c.do(t, "POST", bindings, `{"metadata":{"name":"system:cos"},"roleRef":{"kind":"ClusterRole","name":"view"}}`)
	writes, _ = ensure("corp.example", "b.example:443/cdk")
	assert.Equal(t, []string{"DELETE", "PATCH"}, writes)
	writes, _ = ensure("corp.example", "b.example:443/cdk")
	assert.Empty(t, writes)
}

func testPrune(t *testing.T, c *cluster) {
	setOf := func(objects ...kube.Object) kube.Set {
		return kube.Set{Name: "pruned", Kinds: []kube.Kind{kube.ClusterRoleBindings, kube.RoleBindings}, Objects: objects}
	}
	set := func(objects ...kube.Object) []string {
		writes, _ := c.ensure(t, setOf(objects...))
		return writes
	}
	vm, metal := kube.Binding("", "vm", "vms", "cluster-admin"), kube.Binding("default", "metal", "metals", "view")
	require.NoError(t, c.Fork().Ensure(t.Context(), setOf()))
	assert.Equal(t, []string{"PATCH", "PATCH"}, set(vm, metal))
	assert.Empty(t, set(metal, vm))
	require.NoError(t, c.Ensure(t.Context(), kube.Set{Name: "another", Kinds: setOf().Kinds}))
	assert.Empty(t, c.requests, "sets share one list of each kind, and keep to their own objects")

	vm = kube.Binding("", "vm", "vms", "edit")
	assert.Equal(t, []string{"DELETE", "PATCH"}, set(vm, metal))
	assert.Contains(t, c.do(t, "GET", bindings+"/vm", ""), `"name":"edit"`)

	c.do(t, "PATCH", bindings+"/vm", `{"metadata":{"labels":null},"subjects":[{"kind":"User","name":"ann"}]}`)
	set(vm, metal)
	assert.NotContains(t, c.do(t, "GET", bindings+"/vm", ""), `"ann"`)

	assert.ErrorContains(t, c.Ensure(t.Context(), setOf(kube.Binding("absent", "vm", "vms", "edit"))), "cannot apply rolebinding")
	assert.NotContains(t, c.writes(), "DELETE", "the old objects stay until the new ones are there")

	c.do(t, "POST", bindings, `{"metadata":{"name":"a-copy","labels":{"app.kubernetes.io/managed-by":"muster","app.kubernetes.io/component":"pruned"}},
		"roleRef":{"kind":"ClusterRole","name":"view"}}`)
	assert.Equal(t, []string{"DELETE"}, set(metal))
	assert.NotContains(t, c.do(t, "GET", bindings, ""), `"vms"`)
	assert.Equal(t, []string{"DELETE"}, set())
	c.do(t, "GET", bindings+"/a-copy", "")
}

// Release 15d5215 wrote its objects by create and merge patch.
func testTakeOver(t *testing.T, c *cluster) {
	const collection = "/apis/apps/v1/namespaces/default/deployments"
	deployment := func(selector string) string {
		return `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"old","namespace":"default"},
			"spec":{"selector":{"matchLabels":{"a":"b"}},"template":{"metadata":{"labels":{"a":"b"}},"spec":{` + selector + `
			"serviceAccountName":"default","containers":[{"name":"c","image":"c:1","ports":[{"containerPort":53}]}]}}}}`
	}
	spec := func() string {
		var live struct{ Spec json.RawMessage }
		require.NoError(t, json.Unmarshal([]byte(c.do(t, "GET", collection+"/old", "")), &live))
		return string(live.Spec)
	}
	ensure := func(manifest string) []string {
		writes, undone := c.ensure(t, kube.Set{Name: "old", Kinds: []kube.Kind{kube.Deployments}, Objects: parse(t, manifest)})
		assert.Empty(t, undone)
		return writes
	}
	shipped := deployment(`"nodeSelector":{"os":"linux"},`)
	c.do(t, "POST", collection+"?fieldManager=muster", shipped)
	c.do(t, "PATCH", collection+"/old", `{"spec":{"replicas":3}}`)
	before := spec()

	assert.NotEmpty(t, ensure(shipped))
	assert.Equal(t, before, spec(), "no pod restarts")
	assert.Empty(t, ensure(shipped))
	ensure(deployment(""))
	assert.NotContains(t, spec(), "nodeSelector")
}

func testNewKind(t *testing.T, c *cluster) {
	objects := parse(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: geese.farm.test}
spec:
  group: farm.test
  scope: Namespaced
  names: {kind: Goose, plural: geese}
  versions:
    - {name: v0, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
{apiVersion: farm.test/v1, kind: Goose, metadata: {name: first}}`)
	for _, object := range objects {
		outcome, err := c.Apply(t.Context(), object)
		require.NoError(t, err)
		assert.Equal(t, kube.Created, outcome)
	}
	c.do(t, "GET", "/apis/farm.test/v1/namespaces/default/geese/first", "")
}
