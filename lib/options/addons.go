package options

import (
	"regexp"
	"strings"

	"github.com/juju/errors"
)

const maxIgnoredPods = 256

// objectName matches the name of a StorageClass or a pod, and any start of one.
var objectName = regexp.MustCompile(`^[a-z0-9][-a-z0-9.]{0,252}$`)

// DefaultStorage returns the StorageClass that is to be the default, or "" to
// leave that to others.
func DefaultStorage(raw Raw) (string, error) {
	switch name := strings.TrimSpace(raw.DefaultStorage); {
	case name == "" || name == "auto":
		return "", nil
	case objectName.MatchString(name):
		return name, nil
	}
	return "", &Error{"default-storage", errors.Errorf("%.64q is not the name of a StorageClass: give one from kubectl get storageclass, or auto", raw.DefaultStorage)}
}

// IgnoredPods returns the starts of the names of pods that the status leaves out.
func IgnoredPods(raw Raw) ([]string, error) {
	const option = "ignore-kube-system-pods"
	prefixes := strings.Fields(raw.IgnoreKubeSystemPods)
	if len(prefixes) > maxIgnoredPods {
		return nil, &Error{option, errors.Errorf("it has more than %d entries: use shorter starts, which each cover more pods", maxIgnoredPods)}
	}
	for _, prefix := range prefixes {
		if !objectName.MatchString(prefix) {
			return nil, &Error{option, errors.Errorf("no pod's name starts with %.64q: separate the entries with spaces, and use no wildcard", prefix)}
		}
	}
	return prefixes, nil
}

func addonFaults(raw Raw) (faults []*Error) {
	_, storage := DefaultStorage(raw)
	_, pods := IgnoredPods(raw)
	for _, err := range []error{storage, pods} {
		if fault, invalid := errors.AsType[*Error](err); invalid {
			faults = append(faults, fault)
		}
	}
	return faults
}
