package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/juju/errors"
)

const typeMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

// SecretPage is a part of the list of all Secrets.
type SecretPage struct {
	// Names are each namespace/name.
	Names []string
	// Continue leads to the next page, if there is one, and Remaining counts the Secrets from there on.
	Continue  string
	Remaining int
}

// SecretNames returns the page that a Continue leads to, or the first for "". If
// that has expired, the page is empty and leads to the same place in a newer list.
func (c *Client) SecretNames(ctx context.Context, from string) (SecretPage, error) {
	query := url.Values{"limit": {pageSize}, "continue": {from}}
	code, answer, err := c.sendQuietly(ctx, http.MethodGet, "/api/v1/secrets?"+query.Encode(), typeMetadataList, nil)
	var list struct {
		Metadata struct {
			Continue  string `json:"continue"`
			Remaining int    `json:"remainingItemCount"`
		} `json:"metadata"`
		Items []struct {
			Meta `json:"metadata"`
		} `json:"items"`
	}
	if unread := json.Unmarshal(answer, &list); err == nil || code == http.StatusGone && list.Metadata.Continue != "" {
		err = unread
	}
	page := SecretPage{Continue: list.Metadata.Continue, Remaining: list.Metadata.Remaining}
	for _, item := range list.Items {
		page.Names = append(page.Names, item.Namespace+"/"+item.Name)
	}
	return page, errors.Annotate(err, "cannot list the Secrets")
}

// RewriteSecret has the API server store the Secret namespace/name under the key
// that it writes with now. Nothing in the Secret changes, and one that is gone is no error.
func (c *Client) RewriteSecret(ctx context.Context, secret string) error {
	namespace, name, _ := strings.Cut(secret, "/")
	path := namespacePath(namespace) + "/secrets/" + url.PathEscape(name) + "?fieldManager=" + fieldManager
	_, _, err := c.sendQuietly(ctx, http.MethodPatch, path, typeJSON, struct{}{})
	// A Secret that has outlived its namespace is refused with the same code.
	if errors.Is(err, errors.NotFound) && strings.HasPrefix(err.Error(), "secrets ") {
		return nil
	}
	return errors.Annotatef(err, "cannot rewrite Secret %s", secret)
}

// sendQuietly is send without OnChange, and gives the answer to a refusal too. A body is a merge patch.
func (c *Client) sendQuietly(ctx context.Context, method, path, accept string, body any) (code int, answer []byte, err error) {
	if c.silent != nil {
		return 0, nil, c.silent
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := c.newRequest(ctx, method, path, typeMergePatch, body)
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Accept", accept)
	if code, answer, err = c.exchange(request); err != nil {
		c.silent = noAnswer(err)
		return 0, nil, c.silent
	} else if code >= http.StatusMultipleChoices {
		err = refusal(code, answer)
	}
	return code, answer, err
}
