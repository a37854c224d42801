package kube

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/juju/errors"
)

// ownCollection returns where an object from Muster's own manifests lives. All
// their kinds have regular plurals, which saves asking the API server.
func (o Object) ownCollection() string {
	return o.collectionPath(strings.ToLower(o.Kind)+"s", o.Namespace)
}

func (o Object) ownPath() string {
	return o.ownCollection() + "/" + url.PathEscape(o.Name)
}

// Ensure creates an object from Muster's own manifests, or repairs the fields
// that it gives. Other fields are left alone, and when nothing differs nothing
// is written. An existing object is left whole when keep, which may be nil,
// says so.
func (c *Client) Ensure(ctx context.Context, want Object, keep func(live Object) bool) error {
	return errors.Annotatef(c.ensure(ctx, want, keep), "cannot apply %s", want)
}

func (c *Client) ensure(ctx context.Context, want Object, keep func(Object) bool) error {
	var live Object
	if err := c.get(ctx, want.ownPath(), &live); errors.Is(err, errors.NotFound) {
		return c.create(ctx, want.ownCollection(), want)
	} else if err != nil {
		return err
	}
	if keep != nil && keep(live) {
		return nil
	}
	var have, need map[string]any
	if err := live.Decode(&have); err != nil {
		return err
	}
	if err := want.Decode(&need); err != nil {
		return err
	}
	switch {
	case covers(have, need):
		return nil
	case !covers(have["roleRef"], need["roleRef"]):
		return c.recreate(ctx, want.ownCollection(), want.Name, want)
	}
	return c.patch(ctx, want.ownPath(), want)
}

// recreate is the only way to change the role of a binding.
func (c *Client) recreate(ctx context.Context, collection, name string, object any) error {
	if err := c.remove(ctx, collection+"/"+url.PathEscape(name), nil); err != nil {
		return err
	}
	return c.create(ctx, collection, object)
}

// covers reports whether the JSON value have holds everything in need. Maps may
// have more keys, as the API server adds defaults; lists may not have more items.
func covers(have, need any) bool {
	switch need := need.(type) {
	case map[string]any:
		have, ok := have.(map[string]any)
		for key, value := range need {
			ok = ok && covers(have[key], value)
		}
		return ok
	case []any:
		have, _ := have.([]any)
		return slices.EqualFunc(have, need, covers)
	}
	return have == need
}

// Discard deletes the live counterpart of an object from Muster's own
// manifests, if there is one and keep does not say to leave it.
func (c *Client) Discard(ctx context.Context, object Object, keep func(live Object) bool) error {
	var live Object
	err := c.get(ctx, object.ownPath(), &live)
	if errors.Is(err, errors.NotFound) || err == nil && keep(live) {
		return nil
	}
	if err == nil {
		err = c.remove(ctx, object.ownPath(), nil)
	}
	return errors.Annotatef(err, "cannot delete %s", object)
}
