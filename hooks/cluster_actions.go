package hooks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
)

// newAPIAction declares an action that works through this unit's API server.
func newAPIAction[P any](name string, run func(*reactive.Unit, *kube.Client, P) (reactive.Results, error), when ...reactive.Condition) reactive.Action {
	return reactive.NewAction(name, func(u *reactive.Unit, params P) (reactive.Results, error) {
		client, err := api.Of(u)
		if err != nil {
			return nil, errors.Annotatef(err, "cannot run %s", name)
		}
		return run(u, client, params)
	}, when...)
}

type namespaceParams struct {
	Name string `json:"name"`
}

// listNamespaces returns the namespaces, and the result that shows them as the
// stock charm does.
func listNamespaces(u *reactive.Unit, client *kube.Client) ([]string, reactive.Results, error) {
	names, err := client.Namespaces(u.Context())
	if err != nil {
		return nil, nil, err
	}
	return names, reactive.Results{"namespaces": strings.Join(names, ", ") + "."}, nil
}

var namespaceList = newAPIAction("namespace-list", func(u *reactive.Unit, client *kube.Client, _ struct{}) (reactive.Results, error) {
	_, results, err := listNamespaces(u, client)
	return results, err
})

var namespaceCreate = newAPIAction("namespace-create", func(u *reactive.Unit, client *kube.Client, p namespaceParams) (reactive.Results, error) {
	_, results, err := listNamespaces(u, client)
	if err != nil {
		return nil, err
	}
	if err := client.CreateNamespace(u.Context(), p.Name); err != nil {
		return results, err
	}
	results["msg"] = fmt.Sprintf("Namespace %s created.", p.Name)
	return results, nil
})

var namespaceDelete = newAPIAction("namespace-delete", func(u *reactive.Unit, client *kube.Client, p namespaceParams) (reactive.Results, error) {
	names, results, err := listNamespaces(u, client)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(names, p.Name) {
		return results, errors.Errorf("cannot delete namespace %q: it does not exist", p.Name)
	}
	if err := client.DeleteNamespace(u.Context(), p.Name); err != nil {
		return results, err
	}
	results["msg"] = fmt.Sprintf("Namespace %s deleted.", p.Name)
	return results, nil
})

type manifestParams struct {
	JSON string `json:"json"`
}

// applyManifest reads the whole manifest before it applies any of it. When the
// cluster refuses an object, the output shows those applied before it.
var applyManifest = newAPIAction("apply-manifest", func(u *reactive.Unit, client *kube.Client, p manifestParams) (reactive.Results, error) {
	objects, err := kube.ParseManifest([]byte(p.JSON))
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		return nil, errors.New("cannot apply the manifest: it holds no object")
	}
	var output strings.Builder
	for i, object := range objects {
		outcome, err := client.Apply(u.Context(), object)
		if err != nil {
			return reactive.Results{"summary": fmt.Sprintf("Applied %d of %d objects.", i, len(objects)), "output": output.String()}, err
		}
		fmt.Fprintf(&output, "%s %s\n", object, outcome)
	}
	return reactive.Results{"summary": "Manifest applied.", "output": output.String()}, nil
})
