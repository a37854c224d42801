package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/juju/errors"
)

const (
	// watchLife is how long the API server is asked to keep one watch open.
	watchLife = 5 * time.Minute
	// midBurst is too short a time in which to restore etcd.
	midBurst = 2 * time.Second
)

// Change is what a watch tells of.
type Change string

// The changes that a watch reports, beside the addition or update of an object.
const (
	Deleted Change = "DELETED"
	// Bookmark comes with an empty object, and says that nothing has been missed.
	Bookmark Change = "BOOKMARK"
)

// Feed is a collection whose objects are read as T.
type Feed[T any] struct {
	Path string
	// Fields is a field selector, or empty.
	Fields string
}

// List hands over every object, holding only one page at a time. It returns the
// version from which to Watch.
func (f Feed[T]) List(ctx context.Context, c *Client, each func(T)) (version string, err error) {
	version, err = eachItem(ctx, c, f.Path, url.Values{"fieldSelector": {f.Fields}}, each)
	return version, errors.Annotatef(err, "cannot list %s", f.Path)
}

// Watch hands over every change after version, in order, until it fails or ctx
// ends. The caller must then List again.
func (f Feed[T]) Watch(ctx context.Context, c *Client, version string, each func(Change, T)) error {
	query := url.Values{
		"watch": {"true"}, "allowWatchBookmarks": {"true"}, "fieldSelector": {f.Fields},
		"timeoutSeconds": {strconv.Itoa(int(watchLife.Seconds()))}, "resourceVersion": {version},
	}
	var changed time.Time
	for {
		began := time.Now()
		err := f.stream(ctx, c, query, func(change Change, object T) {
			if each(change, object); change != Bookmark {
				changed = time.Now()
			}
		})
		// The API server drops a watch that falls behind in a burst of changes. Any
		// other that ends early tells of a restart, and so perhaps of restored data.
		if err != nil || time.Since(began) < watchLife/2 && time.Since(changed) > midBurst {
			return errors.Annotatef(cmp.Or(err, error(Unavailable)), "cannot watch %s", f.Path)
		}
	}
}

// stream follows one watch to its end, and keeps the query's version up to date.
func (f Feed[T]) stream(ctx context.Context, c *Client, query url.Values, each func(Change, T)) error {
	ctx, cancel := context.WithTimeout(ctx, watchLife+requestTimeout)
	defer cancel()
	request, err := c.newRequest(ctx, http.MethodGet, f.Path+"?"+query.Encode(), "", nil)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return noAnswer(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(response.Body) // The code alone will do.
		return refusal(response.StatusCode, body)
	}
	for events := json.NewDecoder(response.Body); ; {
		var event struct {
			Type   Change
			Object json.RawMessage
		}
		if err := events.Decode(&event); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return noAnswer(err)
		}
		if event.Type == "ERROR" {
			return refusal(http.StatusGone, event.Object)
		}
		var object T
		var place struct {
			Metadata struct{ ResourceVersion string }
		}
		if err := cmp.Or(json.Unmarshal(event.Object, &place), json.Unmarshal(event.Object, &object)); err != nil {
			return err
		}
		query.Set("resourceVersion", place.Metadata.ResourceVersion)
		each(event.Type, object)
	}
}

// Add creates an object.
func (f Feed[T]) Add(ctx context.Context, c *Client, object any) error {
	return errors.Annotatef(c.create(ctx, f.Path, object), "cannot add to %s", f.Path)
}

// Replace stores an object, or its subresource, as name or name/subresource.
// It fails with Conflict unless the object is still at the version that it names.
func (f Feed[T]) Replace(ctx context.Context, c *Client, name string, object any) error {
	return errors.Annotatef(c.send(ctx, http.MethodPut, f.Path+"/"+name, typeJSON, object, nil), "cannot update %s/%s", f.Path, name)
}

// SetStatus merges status into an object through a subresource. It fails with
// Conflict unless the object is still at version, and returns the next.
func (f Feed[T]) SetStatus(ctx context.Context, c *Client, name, subresource, version string, status any) (string, error) {
	patch := struct {
		Meta   `json:"metadata"`
		Status any `json:"status"`
	}{Meta{ResourceVersion: version}, status}
	var after header
	err := c.send(ctx, http.MethodPatch, f.Path+"/"+name+"/"+subresource, typeMergePatch, patch, &after)
	return after.ResourceVersion, errors.Annotatef(err, "cannot update %s/%s", f.Path, name)
}

// Delete deletes an object, or fails with Conflict if it is no longer at version.
func (f Feed[T]) Delete(ctx context.Context, c *Client, name, version string) error {
	options := struct {
		Preconditions Meta `json:"preconditions"`
	}{Meta{ResourceVersion: version}}
	return errors.Annotatef(c.remove(ctx, f.Path+"/"+name, options), "cannot delete %s/%s", f.Path, name)
}

// Fork returns a client for another goroutine, which shares c's connections.
func (c *Client) Fork() *Client {
	return &Client{
		Memory: c.Memory, server: c.server, token: c.token, http: c.http,
		resources: maps.Clone(c.resources), managed: map[Kind][]Object{},
	}
}
