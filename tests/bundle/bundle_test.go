// Package bundle_test merges the overlays over the released bundles, as `juju deploy` does.
package bundle_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/juju/charm/v12"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/charm/pack/packer"
	"github.com/muster-charm/muster/lib/pools"
)

const controlPlane = "kubernetes-control-plane"

// otherCharm is as much of a charm as a bundle is verified against.
type otherCharm struct {
	charm.Charm `yaml:"-"`

	Subordinate                 bool
	Provides, Requires, Options map[string]string
}

func (c otherCharm) Meta() *charm.Meta {
	relations := func(role charm.RelationRole, interfaces map[string]string) map[string]charm.Relation {
		all := map[string]charm.Relation{}
		for name, iface := range interfaces {
			all[name] = charm.Relation{Name: name, Role: role, Interface: iface}
		}
		return all
	}
	return &charm.Meta{
		Subordinate: c.Subordinate,
		Provides:    relations(charm.RoleProvider, c.Provides),
		Requires:    relations(charm.RoleRequirer, c.Requires),
	}
}

func (c otherCharm) Config() *charm.Config {
	config := charm.NewConfig()
	for name, kind := range c.Options {
		config.Options[name] = charm.Option{Type: kind}
	}
	return config
}

// builtTree returns a copy of the overlays beside a packed charm, and every charm by its name in a bundle.
func builtTree(t *testing.T) (tree string, charms map[string]charm.Charm) {
	tree = t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(tree, "overlays"), os.DirFS("../../overlays")))
	built, err := packer.Pack(t.Context(), packer.Config{Dist: filepath.Join(tree, "dist"), Arch: "amd64"})
	require.NoError(t, err)
	muster, err := charm.ReadCharmArchive(built.Charm)
	require.NoError(t, err)

	text, err := os.ReadFile("testdata/charms.yaml")
	require.NoError(t, err)
	var others map[string]otherCharm
	require.NoError(t, yaml.Unmarshal(text, &others))
	charms = map[string]charm.Charm{built.Charm: muster}
	for name, other := range others {
		charms[name] = other
	}
	return tree, charms
}

func merge(t *testing.T, paths ...string) *charm.BundleData {
	var sources []charm.BundleDataSource
	for _, path := range paths {
		source, err := charm.LocalBundleDataSource(path)
		require.NoError(t, err)
		for _, part := range source.Parts() {
			require.NoError(t, part.UnmarshallError, "%s has a field that Juju would ignore", path)
		}
		sources = append(sources, source)
	}
	bundle, err := charm.ReadAndMergeBundleData(sources...)
	require.NoError(t, err)
	return bundle
}

func TestOverlaysFitTheReleasedBundles(t *testing.T) {
	tree, charms := builtTree(t)
	makefile, err := os.ReadFile("../../Makefile")
	require.NoError(t, err)

	for _, name := range []string{"charmed-kubernetes.yaml", "kubernetes-core.yaml"} {
		released, overlay := filepath.Join("testdata", name), filepath.Join(tree, "overlays", name)

		t.Run(name+" changes only the control plane's charm", func(t *testing.T) {
			bundle := merge(t, released, overlay)
			require.NoError(t, bundle.VerifyWithCharms(nil, nil, nil, charms))

			muster := bundle.Applications[controlPlane]
			assert.Equal(t, map[string]any{"kubernetes": "./dist/empty.tar.gz", "cni-plugins": "./dist/cni-plugins.tar.gz"}, muster.Resources)
			assert.FileExists(t, filepath.Join(tree, "dist/empty.tar.gz"))
			assert.Contains(t, string(makefile), "CNI := dist/cni-plugins.tar.gz")
			for resource := range charms[muster.Charm].Meta().Resources {
				assert.Contains(t, muster.Resources, resource)
			}

			want := merge(t, released)
			stock := want.Applications[controlPlane]
			stock.Charm, stock.Resources, stock.Channel, stock.Revision = muster.Charm, muster.Resources, "", nil
			assert.Equal(t, want, bundle)
		})

		t.Run(name+" takes a second pool", func(t *testing.T) {
			bundle := merge(t, released, overlay, filepath.Join(tree, "overlays", "two-pools.yaml"))
			require.NoError(t, bundle.VerifyWithCharms(nil, nil, nil, charms))
			assert.ElementsMatch(t, relatedTo(bundle, "kubernetes-worker"), relatedTo(bundle, "kubernetes-worker-vm"))

			options := bundle.Applications[controlPlane].Options
			assert.Equal(t, "1.35/stable", options["channel"])
			rules, err := pools.Parse(options["pools"].(string))
			require.NoError(t, err)
			assert.Equal(t, []string{"node-role.kubernetes.io/metal="}, rules.For("kubernetes-worker").Labels.Strings())
			assert.Equal(t, []string{"node-role.kubernetes.io/vm="}, rules.For("kubernetes-worker-vm").Labels.Strings())
		})

		t.Run(name+" fails to verify with an endpoint that the charm lacks", func(t *testing.T) {
			bundle := merge(t, released, overlay)
			bundle.Relations = append(bundle.Relations, []string{controlPlane + ":no-such", "etcd:db"})
			assert.ErrorContains(t, bundle.VerifyWithCharms(nil, nil, nil, charms), "no-such")
		})
	}
}

// relatedTo returns the endpoints at the far end of an application's relations.
func relatedTo(bundle *charm.BundleData, application string) []string {
	var endpoints []string
	for _, relation := range bundle.Relations {
		for i, end := range relation {
			if strings.HasPrefix(end, application+":") {
				endpoints = append(endpoints, relation[1-i])
			}
		}
	}
	return endpoints
}
