package kube

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/juju/errors"
	"gopkg.in/yaml.v3"
)

// Object is a Kubernetes object of any kind. It keeps the JSON that it was read
// from, and marshals as that.
type Object struct {
	header
	raw json.RawMessage
}

type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Meta       `json:"metadata"`
}

func (k Kind) named(namespace, name string) header {
	return header{APIVersion: k.APIVersion, Kind: k.Name, Meta: Meta{Namespace: namespace, Name: name}}
}

// Object returns an object with nothing but a name, by which to look it up.
func (k Kind) Object(namespace, name string) Object { return objectOf(k.named(namespace, name)) }

// objectOf is for values that are sure to marshal as an object.
func objectOf(value any) (o Object) {
	data, _ := json.Marshal(value)
	_ = o.UnmarshalJSON(data)
	return o
}

// Exists reports whether the object was read from a cluster.
func (o Object) Exists() bool { return o.UID != "" }

// UnmarshalJSON implements json.Unmarshaler.
func (o *Object) UnmarshalJSON(data []byte) error {
	o.raw = slices.Clone(data)
	return json.Unmarshal(data, &o.header)
}

// MarshalJSON implements json.Marshaler.
func (o Object) MarshalJSON() ([]byte, error) {
	return o.raw, nil
}

// Decode reads the object into a struct that has the fields of interest.
func (o Object) Decode(into any) error {
	return errors.Annotatef(json.Unmarshal(o.raw, into), "cannot read %s", o)
}

// String names the object as kubectl does, such as deployment.apps/coredns.
func (o Object) String() string {
	kind := strings.ToLower(o.Kind)
	if group, _, ok := strings.Cut(o.APIVersion, "/"); ok {
		kind += "." + group
	}
	return kind + "/" + o.Name
}

// ParseManifest reads the objects in JSON or in YAML documents, and the items
// of any List among them.
func ParseManifest(manifest []byte) ([]Object, error) {
	documents, err := jsonDocuments(manifest)
	if err != nil {
		return nil, errors.Annotate(err, "cannot read the manifest")
	}
	objects, err := flatten(nil, documents)
	return objects, errors.Annotate(err, "cannot read the manifest")
}

func jsonDocuments(manifest []byte) ([]json.RawMessage, error) {
	if json.Valid(manifest) {
		return []json.RawMessage{manifest}, nil
	}
	var documents []json.RawMessage
	decoder := yaml.NewDecoder(bytes.NewReader(manifest))
	for {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		keepText(&node)
		var value any
		if err := node.Decode(&value); err != nil {
			return nil, err
		}
		if value == nil {
			continue
		}
		document, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

// keepText marks as text what JSON has no other form for: dates, and keys that
// look like numbers.
func keepText(node *yaml.Node) {
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0 && child.Tag != "!!merge"
		if child.Kind == yaml.ScalarNode && (isKey || child.Tag == "!!timestamp") {
			child.Tag = "!!str"
		}
		keepText(child)
	}
}

func flatten(objects []Object, documents []json.RawMessage) ([]Object, error) {
	for _, document := range documents {
		var object Object
		var list struct {
			Items []json.RawMessage `json:"items"`
		}
		err := json.Unmarshal(document, &object)
		switch number := len(objects) + 1; {
		case !bytes.HasPrefix(bytes.TrimSpace(document), []byte("{")):
			return nil, errors.Errorf("object %d is not a map with apiVersion, kind and metadata", number)
		case err != nil:
			return nil, errors.Annotatef(err, "object %d", number)
		case strings.HasSuffix(object.Kind, "List") && json.Unmarshal(document, &list) == nil && list.Items != nil:
			if objects, err = flatten(objects, list.Items); err != nil {
				return nil, err
			}
		case object.APIVersion == "" || object.Kind == "" || object.Name == "":
			return nil, errors.Errorf("object %d needs apiVersion, kind and metadata.name", number)
		default:
			objects = append(objects, object)
		}
	}
	return objects, nil
}
