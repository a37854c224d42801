// Package storage keeps the StorageClass that the option default-storage names
// as the cluster's only default.
package storage

import (
	"slices"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
)

// Feature is one handler, and what it needs of others.
type Feature struct {
	API reactive.Input[*kube.Client]
}

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{phase.Cluster: {
		{Name: "mark-default-storage", When: model.Leading, Run: model.UsingAPI(reactive.With2(chosenClass, f.API, markDefault))},
	}}
}

// Actions implements reactive.Feature.
func (Feature) Actions() []reactive.Action { return nil }

func chosenClass(u *reactive.Unit) (string, error) {
	raw, err := model.RawOptions(u)
	if err != nil {
		return "", err
	}
	name, err := options.DefaultStorage(raw)
	if err != nil {
		return "", err
	}
	return name, model.SkipUnless(name != "")
}

// markDefault marks before it unmarks, so that no claim finds the cluster without a default.
func markDefault(u *reactive.Unit, name string, client *kube.Client) error {
	classes, err := client.StorageClasses(u.Context())
	if err != nil {
		return err
	}
	i := slices.IndexFunc(classes, func(class kube.StorageClass) bool { return class.Name == name })
	if i < 0 {
		u.Warn("StorageClass %s does not exist: create it, or change option default-storage", name)
		return nil
	}
	classes[0], classes[i] = classes[i], classes[0]
	for _, class := range classes {
		if err := client.SetDefaultClass(u.Context(), class, class.Name == name); err != nil {
			return err
		}
	}
	return nil
}
