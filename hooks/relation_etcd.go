package hooks

import (
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/etcd"
)

// etcdCluster gives the way to etcd, from the first unit that has told all of it.
var etcdCluster = reactive.NewFact(func(u *reactive.Unit) (etcd.Cluster, error) {
	ids, err := liveRelations(u, etcd.Endpoint)
	if err != nil {
		return etcd.Cluster{}, err
	}
	if len(ids) == 0 {
		return etcd.Cluster{}, missingRelation(u, etcd.Endpoint, "etcd:db")
	}
	// Another etcd holds another cluster, so it never stands in for the first.
	if len(ids) > 1 {
		u.Warn("only the oldest of %d %s relations is used", len(ids), etcd.Endpoint)
	}
	cluster, err := firstAnswer(u, ids[:1], etcd.Parse)
	return cluster, waitingFor(err, "etcd")
})

var checkEtcd = reactive.Handler{
	Name: "check-etcd",
	When: []reactive.Condition{notDying},
	Run:  etcdCluster.Known,
}
