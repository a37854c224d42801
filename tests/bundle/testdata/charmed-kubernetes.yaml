# The shape of the released bundle, with a revision pinned as an exported bundle has.
series: noble
applications:
  kubernetes-control-plane:
    {charm: kubernetes-control-plane, channel: 1.35/stable, revision: 1, num_units: 2, options: {channel: 1.35/stable}}
  kubernetes-worker: {charm: kubernetes-worker, channel: 1.35/stable, num_units: 3, expose: true, options: {channel: 1.35/stable}}
  kubeapi-load-balancer: {charm: kubeapi-load-balancer, channel: 1.35/stable, num_units: 1, expose: true}
  etcd: {charm: etcd, channel: 1.35/stable, num_units: 3, options: {channel: 3.4/stable}}
  easyrsa: {charm: easyrsa, channel: 1.35/stable, num_units: 1}
  calico: {charm: calico, channel: 1.35/stable, options: {vxlan: Always}}
  containerd: {charm: containerd, channel: 1.35/stable}
relations:
  - [kubernetes-control-plane:kube-control, kubernetes-worker:kube-control]
  - [kubernetes-control-plane:certificates, easyrsa:client]
  - [kubernetes-control-plane:etcd, etcd:db]
  - [kubernetes-control-plane:cni, calico:cni]
  - [kubernetes-control-plane:container-runtime, containerd:containerd]
  - [kubernetes-control-plane:loadbalancer-internal, kubeapi-load-balancer:lb-consumers]
  - [kubernetes-control-plane:loadbalancer-external, kubeapi-load-balancer:lb-consumers]
  - [kubernetes-worker:certificates, easyrsa:client]
  - [kubernetes-worker:cni, calico:cni]
  - [kubernetes-worker:container-runtime, containerd:containerd]
  - [kubeapi-load-balancer:certificates, easyrsa:client]
  - [etcd:certificates, easyrsa:client]
  - [calico:etcd, etcd:db]
