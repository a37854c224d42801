package kube

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
)

// tree is a JSON object whose fields are not known in advance.
type tree = map[string]any

// marked returns the object with the labels of a set, and a digest of itself.
func (o Object) marked(set string) (Object, error) {
	var whole tree
	if err := o.Decode(&whole); err != nil {
		return Object{}, err
	}
	digest := sha256.Sum256(o.raw)
	metadata := branch(whole, "metadata")
	branch(metadata, "labels")[managedByLabel] = fieldManager
	branch(metadata, "labels")[componentLabel] = set
	branch(metadata, "annotations")[digestAnnotation] = hex.EncodeToString(digest[:8])
	return objectOf(whole), nil
}

func branch(parent tree, key string) tree {
	child, ok := parent[key].(tree)
	if !ok {
		child = tree{}
		parent[key] = child
	}
	return child
}

// manager is an entry of managedFields: who set which of an object's fields.
type manager struct {
	Name        string `json:"manager"`
	Operation   string `json:"operation"`
	APIVersion  string `json:"apiVersion"`
	Time        string `json:"time,omitempty"`
	Subresource string `json:"subresource,omitempty"`
	FieldsType  string `json:"fieldsType"`
	Fields      tree   `json:"fieldsV1"`
}

type managed struct {
	Metadata struct {
		ResourceVersion string    `json:"resourceVersion"`
		Managers        []manager `json:"managedFields"`
	} `json:"metadata"`
}

func managersOf(live Object) []manager {
	var m managed
	_ = live.Decode(&m) // An object whose managers are unknown is applied again.
	return m.Metadata.Managers
}

func (m manager) isMuster() bool        { return m.Name == fieldManager }
func (m manager) isMustersApply() bool  { return m.isMuster() && m.Operation == "Apply" }
func (m manager) isMustersUpdate() bool { return m.isMuster() && m.Operation == "Update" }

// claimUpdatedFields records as applied the fields that an earlier release wrote
// by create and patch. An apply removes a field only if it was applied before.
func (c *Client) claimUpdatedFields(ctx context.Context, path string, live Object) error {
	managers := slices.DeleteFunc(managersOf(live), manager.isMustersApply)
	i := slices.IndexFunc(managers, manager.isMustersUpdate)
	if i < 0 {
		return nil
	}
	managers[i].Operation = "Apply"
	var patch managed
	patch.Metadata.ResourceVersion, patch.Metadata.Managers = live.ResourceVersion, managers
	return c.patch(ctx, path, patch)
}

// stillOwned reports whether nobody has changed or removed a field that Muster
// applied: whoever does so takes it out of Muster's entry in managedFields.
// Comparing values could not tell an edit from a default, or from a webhook's change.
func stillOwned(live, applied Object) bool {
	managers := managersOf(live)
	i := slices.IndexFunc(managers, manager.isMustersApply)
	var whole tree
	if i < 0 || applied.Decode(&whole) != nil {
		return false
	}
	// These say which object it is, and have no manager.
	delete(whole, "apiVersion")
	delete(whole, "kind")
	delete(branch(whole, "metadata"), "name")
	delete(branch(whole, "metadata"), "namespace")
	return owns(managers[i].Fields, whole)
}

// owns reports whether fields, in the format FieldsV1, hold all of a JSON value.
func owns(fields tree, value any) bool {
	if len(fields) == 0 {
		return true // It is owned as a whole.
	}
	switch value := value.(type) {
	case tree:
		for key, child := range value {
			if below, owned := fields["f:"+key].(tree); !owned || !owns(below, child) {
				return false
			}
		}
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !ownsItem(fields, item) })
	}
	return true
}

// ownsItem looks an item up by its value in a list that is a set, and otherwise
// by the fields that are its key.
func ownsItem(fields tree, item any) bool {
	for name, entry := range fields {
		var id any
		if _, text, _ := strings.Cut(name, ":"); json.Unmarshal([]byte(text), &id) != nil {
			continue
		}
		if below, _ := entry.(tree); identifies(id, item) {
			return owns(below, item)
		}
	}
	return false
}

func identifies(id, item any) bool {
	key, isKey := id.(tree)
	given, _ := item.(tree)
	for field, value := range key {
		// A field that is not given has its default in the key.
		if own, isGiven := given[field]; isGiven && own != value {
			return false
		}
	}
	return isKey || id == item
}
