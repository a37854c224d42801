package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/reactive"
)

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

func namespaceList(u *reactive.Unit, client *kube.Client, p formatParams) (reactive.Results, error) {
	format, err := listing.ParseFormat(p.Format)
	if err != nil {
		return nil, err
	}
	names, results, err := listNamespaces(u, client)
	if err != nil || p.Format == "" {
		return results, err
	}
	return namespaceLayout.Results(u.Host, "namespaces", names, format)
}

func namespaceCreate(u *reactive.Unit, client *kube.Client, p namespaceParams) (reactive.Results, error) {
	_, results, err := listNamespaces(u, client)
	if err != nil {
		return nil, err
	}
	if err := client.CreateNamespace(u.Context(), p.Name); err != nil {
		return results, err
	}
	results["msg"] = fmt.Sprintf("Namespace %s created.", p.Name)
	return results, nil
}

func namespaceDelete(u *reactive.Unit, client *kube.Client, p namespaceParams) (reactive.Results, error) {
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
}

type manifestParams struct {
	JSON string `json:"json"`
}

// applyManifest reads the whole manifest before it applies any of it. When the
// cluster refuses an object, the output shows those applied before it.
func applyManifest(u *reactive.Unit, client *kube.Client, p manifestParams) (reactive.Results, error) {
	objects, err := kube.ParseManifest([]byte(p.JSON))
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		return nil, errors.New("cannot apply the manifest: it holds no object")
	}
	var output strings.Builder
	for i, object := range definitionsFirst(objects) {
		outcome, err := client.Apply(u.Context(), object)
		if err != nil {
			return reactive.Results{"summary": fmt.Sprintf("Applied %d of %d objects.", i, len(objects)), "output": output.String()}, err
		}
		fmt.Fprintf(&output, "%s %s\n", object, outcome)
	}
	return reactive.Results{"summary": "Manifest applied.", "output": output.String()}, nil
}

// definitionsFirst lets a manifest hold an object ahead of the definition of its kind.
func definitionsFirst(objects []kube.Object) []kube.Object {
	var definitions, others []kube.Object
	for _, object := range objects {
		if object.DefinesKind() {
			definitions = append(definitions, object)
		} else {
			others = append(others, object)
		}
	}
	return append(definitions, others...)
}
