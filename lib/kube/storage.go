package kube

import (
	"context"
	"net/url"
	"strconv"

	"github.com/juju/errors"
)

const storageClassesPath = "/apis/storage.k8s.io/v1/storageclasses"

// Either annotation makes a class the default.
const (
	defaultClass     = "storageclass.kubernetes.io/is-default-class"
	betaDefaultClass = "storageclass.beta.kubernetes.io/is-default-class"
)

// StorageClass is the name and the annotations of one.
type StorageClass struct {
	Meta `json:"metadata"`
}

// IsDefault reports whether a claim that names no class may get this one.
func (s StorageClass) IsDefault() bool {
	return s.Annotations[defaultClass] == "true" || s.Annotations[betaDefaultClass] == "true"
}

// StorageClasses returns every StorageClass, sorted by name.
func (c *Client) StorageClasses(ctx context.Context) ([]StorageClass, error) {
	classes, err := list[StorageClass](ctx, c, storageClassesPath, url.Values{})
	return classes, errors.Annotate(err, "cannot list the StorageClasses")
}

// SetDefaultClass marks a class as a default or as none, unless it is so already.
func (c *Client) SetDefaultClass(ctx context.Context, class StorageClass, isDefault bool) error {
	if class.IsDefault() == isDefault {
		return nil
	}
	patch := StorageClass{Meta{Annotations: map[string]string{defaultClass: strconv.FormatBool(isDefault)}}}
	if _, marked := class.Annotations[betaDefaultClass]; marked {
		patch.Annotations[betaDefaultClass] = strconv.FormatBool(isDefault)
	}
	return errors.Annotatef(c.patch(ctx, storageClassesPath+"/"+url.PathEscape(class.Name), patch), "cannot mark StorageClass %s", class.Name)
}
