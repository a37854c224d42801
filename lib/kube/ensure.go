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
	Undone func(edited Object)
}

func (s Set) leaves(live Object) bool { return live.Exists() && s.Leave != nil && s.Leave(live) }

// Ensure applies a set's objects on the server side, and then deletes those
// that Muster made for it earlier. Fields that Muster does not give are left
// alone, and when nothing differs nothing is written. An object that cannot be
// applied does not hold up the others, but then nothing is deleted.
func (c *Client) Ensure(ctx context.Context, set Set) error {
	unwanted, err := c.members(ctx, set)
	if err != nil {
		return err
	}
	var failure error
	for _, want := range set.Objects {
		path, err := c.locate(ctx, want)
		if err == nil {
			err = c.ensure(ctx, set, want, path, unwanted[path])
		}
		failure = cmp.Or(failure, errors.Annotatef(err, "cannot apply %s", want))
		delete(unwanted, path)
	}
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
	selector := managedByLabel + "=" + fieldManager + "," + componentLabel + "=" + set.Name
	members := map[string]Object{}
	for _, kind := range set.Kinds {
		var objects []Object
		r, err := c.discover(ctx, kind)
		if err == nil {
			objects, err = list[Object](ctx, c, r.everywhere(), url.Values{"labelSelector": {selector}})
		}
		if err != nil {
			return nil, errors.Annotatef(err, "cannot list the %s objects of %s", kind.Name, set.Name)
		}
		for _, object := range objects {
			object.APIVersion, object.Kind = kind.APIVersion, kind.Name // A list's items leave them out.
			members[r.pathOf(object.Meta)] = object
		}
	}
	return members, nil
}

func (c *Client) ensure(ctx context.Context, set Set, want Object, path string, live Object) error {
	// One that lacks the set's labels was not listed.
	if !live.Exists() {
		if err := c.get(ctx, path, &live); err != nil && !errors.Is(err, errors.NotFound) {
			return err
		}
	}
	if set.leaves(live) {
		return nil
	}
	want, err := want.marked(set.Name)
	if err != nil {
		return err
	}
	sameWish := live.Annotations[digestAnnotation] == want.Annotations[digestAnnotation]
	if sameWish && stillOwned(live, want) {
		return nil
	}
	if err := c.makeWay(ctx, path, live, want); err != nil {
		return err
	}
	after, err := c.apply(ctx, want, fieldManager)
	if err == nil && sameWish && set.Undone != nil && !sameContent(live, after) {
		set.Undone(live)
	}
	return err
}

// makeWay does what an apply cannot do by itself.
func (c *Client) makeWay(ctx context.Context, path string, live, want Object) error {
	switch {
	case !live.Exists():
		return nil
	case roleOf(live) != roleOf(want):
		return c.remove(ctx, path, nil) // The role of a binding cannot change.
	}
	return c.claimUpdatedFields(ctx, path, live)
}

// Discard deletes the live counterpart of each of a set's objects, last first,
// whoever made it.
func (c *Client) Discard(ctx context.Context, set Set) error {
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
