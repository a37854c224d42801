package kube

import (
	"context"
	"net/http"
	"time"

	"github.com/juju/errors"
)

// Outcome is what Apply did, in kubectl's words.
type Outcome string

// The outcomes of Apply.
const (
	Created    Outcome = "created"
	Configured Outcome = "configured"
	Unchanged  Outcome = "unchanged"
)

const (
	// kindPatience outlasts the five seconds for which several API servers hold a new kind back.
	kindPatience = 30 * time.Second
	kindInterval = 100 * time.Millisecond
)

// Apply applies an operator's object of any kind, as kubectl apply
// --server-side --force-conflicts does. The namespace defaults to "default".
// After a CustomResourceDefinition it waits until the cluster serves that kind.
func (c *Client) Apply(ctx context.Context, object Object) (Outcome, error) {
	var after Object
	before, err := c.live(ctx, object)
	if err == nil {
		after, err = c.apply(ctx, object, "apply-manifest")
	}
	if err == nil && object.DefinesKind() {
		err = c.awaitKind(ctx, after)
	}
	switch {
	case err != nil:
		return "", errors.Annotatef(err, "cannot apply %s", object)
	case before.UID != after.UID:
		return Created, nil
	case before.ResourceVersion != after.ResourceVersion:
		return Configured, nil
	}
	return Unchanged, nil
}

// apply is a server-side apply that takes its fields from any other manager.
func (c *Client) apply(ctx context.Context, object Object, manager string) (after Object, err error) {
	path, err := c.locate(ctx, object)
	if err != nil {
		return after, err
	}
	err = c.send(ctx, http.MethodPatch, path+"?force=true&fieldValidation=Strict&fieldManager="+manager, typeApplyPatch, object, &after)
	return after, err
}

// DefinesKind reports whether the object is a CustomResourceDefinition.
func (o Object) DefinesKind() bool {
	return o.kind() == Kind{"apiextensions.k8s.io/v1", "CustomResourceDefinition"}
}

func (c *Client) awaitKind(ctx context.Context, definition Object) error {
	var defined struct {
		Spec struct {
			Group    string
			Names    struct{ Kind string }
			Versions []struct {
				Name   string
				Served bool
			}
		}
	}
	if err := definition.Decode(&defined); err != nil {
		return err
	}
	spec, deadline := defined.Spec, time.Now().Add(kindPatience)
	for _, version := range spec.Versions {
		for version.Served {
			_, err := c.discover(ctx, Kind{spec.Group + "/" + version.Name, spec.Names.Kind})
			if err == nil {
				break
			} else if !errors.Is(err, errors.NotSupported) {
				return err
			} else if time.Now().After(deadline) {
				return errors.Annotatef(err, "its status says why, after %v", kindPatience)
			}
			time.Sleep(kindInterval)
		}
	}
	return nil
}
