package kube

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/juju/errors"
)

const (
	componentLabel = "app.kubernetes.io/component"
	// digestAnnotation identifies what Muster last applied to an object.
	digestAnnotation = "muster.juju.is/applied"
)

// Set is all of Muster's objects that serve one purpose.
type Set struct {
	// Name is the value of each object's label app.kubernetes.io/component.
	Name string
	// Kinds are where Ensure looks for objects that are no longer wanted. A kind
	// stays listed once any release has shipped it.
	Kinds []Kind
	// Objects are applied in order.
	Objects []Object
	// Leave, if set, picks live objects that are neither changed nor deleted.
	Leave func(live Object) bool
	// Undone, if set, is given each object as it was before Ensure undid an edit.
	// One that had been deleted has only its kind and name.
	Undone func(edited Object)
}

func (s Set) leaves(live Object) bool { return live.Exists() && s.Leave != nil && s.Leave(live) }

// Ensure applies a set's objects on the server side, and then deletes those
// that Muster made for it earlier. Fields that Muster does not give are left
// alone, and when nothing differs nothing is written. An object that cannot be
// applied does not hold up the others, but then nothing is deleted. To see
// others' edits since an earlier Ensure, call Ready first.
func (c *Client) Ensure(ctx context.Context, set Set) error {
	unwanted, err := c.members(ctx, set)
	if err != nil {
		return err
	}
	var failure error
	remembered, applied := c.Memory.Recall(set.Name), map[string]string{}
	for _, want := range set.Objects {
		path, err := c.locate(ctx, want)
		if err == nil {
			applied[path], err = c.ensure(ctx, set, want, unwanted[path], remembered[path])
		}
		failure = cmp.Or(failure, errors.Annotatef(err, "cannot apply %s", want))
		delete(unwanted, path)
	}
	c.Memory.Keep(set.Name, applied)
	if failure != nil {
		return failure
	}
	for _, path := range slices.Sorted(maps.Keys(unwanted)) {
		// Someone's copy of an object has its labels, but not its managers.
		if live := unwanted[path]; slices.ContainsFunc(managersOf(live), manager.isMuster) && !set.leaves(live) {
			failure = cmp.Or(failure, errors.Annotatef(c.remove(ctx, path, nil), "cannot delete %s", live))
		}
	}
	return failure
}

// members returns the live objects that have a set's labels, by their paths.
func (c *Client) members(ctx context.Context, set Set) (map[string]Object, error) {
	members := map[string]Object{}
	for _, kind := range set.Kinds {
		r, err := c.discover(ctx, kind)
		if _, listed := c.managed[kind]; err == nil && !listed {
			err = c.listManaged(ctx, kind, r)
		}
		if err != nil {
			return nil, errors.Annotatef(err, "cannot list the %s objects of %s", kind.Name, set.Name)
		}
		for _, object := range c.managed[kind] {
			if object.Of(set.Name) {
				object.APIVersion, object.Kind = kind.APIVersion, kind.Name // A list's items leave them out.
				members[r.pathOf(object.Meta)] = object
			}
		}
	}
	return members, nil
}

func (c *Client) listManaged(ctx context.Context, kind Kind, r resource) error {
	objects, err := list[Object](ctx, c, r.everywhere(), url.Values{"labelSelector": {managedByLabel + "=" + fieldManager}})
	if err == nil {
		c.managed[kind] = objects
	}
	return err
}

// ensure returns the digest of what Muster has now last applied to the object.
func (c *Client) ensure(ctx context.Context, set Set, want, live Object, remembered string) (digest string, err error) {
	// One that lacks the set's labels was not listed.
	if !live.Exists() {
		if live, err = c.live(ctx, want); err != nil {
			return remembered, err
		}
	}
	if set.leaves(live) {
		return "", nil
	}
	if want, err = want.marked(set.Name); err != nil {
		return remembered, err
	}
	digest = want.Annotations[digestAnnotation]
	if live.Annotations[digestAnnotation] == digest && stillOwned(live, want) {
		return digest, nil
	}
	if err := c.makeWay(ctx, live, want); err != nil {
		return remembered, err
	}
	after, err := c.apply(ctx, want, fieldManager)
	if err != nil {
		return remembered, err
	}
	if set.Undone != nil && undidEdit(live, want, after, remembered) {
		if !live.Exists() {
			live = want.kind().Object(want.Namespace, want.Name)
		}
		set.Undone(live)
	}
	return digest, nil
}

// makeWay does what an apply cannot do by itself.
func (c *Client) makeWay(ctx context.Context, live, want Object) error {
	path, err := c.locate(ctx, want)
	switch {
	case err != nil || !live.Exists():
		return err
	case roleOf(live) != roleOf(want):
		return c.remove(ctx, path, nil) // The role of a binding cannot change.
	}
	return c.claimUpdatedFields(ctx, path, live)
}

// Discard deletes the live counterpart of each of a set's objects, last first,
// whoever made it.
func (c *Client) Discard(ctx context.Context, set Set) error {
	c.Memory.Keep(set.Name, nil)
	for _, object := range slices.Backward(set.Objects) {
		live, err := c.Live(ctx, object)
		if err != nil {
			return err
		}
		if !live.Exists() || set.leaves(live) {
			continue
		}
		path, err := c.locate(ctx, object)
		if err == nil {
			err = c.remove(ctx, path, nil)
		}
		if err != nil {
			return errors.Annotatef(err, "cannot delete %s", object)
		}
	}
	return nil
}
