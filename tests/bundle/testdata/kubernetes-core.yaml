# The shape of the released bundle: two machines, and no load balancer.
series: noble
machines: {"0": {}, "1": {}}
applications:
  kubernetes-control-plane:
    {charm: kubernetes-control-plane, channel: 1.35/stable, num_units: 1, to: ["0"], expose: true, options: {channel: 1.35/stable}}
  kubernetes-worker:
    {charm: kubernetes-worker, channel: 1.35/stable, num_units: 1, to: ["1"], expose: true, options: {channel: 1.35/stable}}
  etcd: {charm: etcd, channel: 1.35/stable, num_units: 1, to: ["0"], options: {channel: 3.4/stable}}
  easyrsa: {charm: easyrsa, channel: 1.35/stable, num_units: 1, to: ["lxd:0"]}
  calico: {charm: calico, channel: 1.35/stable, options: {vxlan: Always}}
  containerd: {charm: containerd, channel: 1.35/stable}
relations:
  - [kubernetes-control-plane:kube-control, kubernetes-worker:kube-control]
  - [kubernetes-control-plane:certificates, easyrsa:client]
  - [kubernetes-control-plane:etcd, etcd:db]
  - [kubernetes-control-plane:cni, calico:cni]
  - [kubernetes-control-plane:container-runtime, containerd:containerd]
  - [kubernetes-worker:certificates, easyrsa:client]
  - [kubernetes-worker:cni, calico:cni]
  - [kubernetes-worker:container-runtime, containerd:containerd]
  - [etcd:certificates, easyrsa:client]
  - [calico:etcd, etcd:db]
