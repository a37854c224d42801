package relations

import (
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/etcd"
)

// Etcd is the way to etcd, from every unit that has told all of it. A second
// etcd holds another cluster, so it never stands in for the first.
var Etcd = reactive.Fact(func(u *reactive.Unit) (etcd.Cluster, error) {
	id, err := oldestRelation(u, etcd.Endpoint, "etcd:db")
	if err != nil {
		return etcd.Cluster{}, err
	}
	all, err := answers(u, []hooktool.RelationID{id}, etcd.Parse)
	if err != nil {
		return etcd.Cluster{}, waitingFor(err, "etcd")
	}
	return etcd.Merge(all), nil
})
