# The shape of kubernetes-core, with the suite's peer charms and a second worker application.
default-base: ubuntu@24.04
machines: {"0": {}, "1": {}}
applications:
  kubernetes-control-plane:
    charm: kubernetes-control-plane
    channel: 1.35/stable
    num_units: 1
    to: ["0"]
    expose: true
    options:
      # No image is pulled.
      dns-provider: none
      rotation-overlap: 5s
      pools: |
        - match: kubernetes-control-plane
          labels: {node-role.kubernetes.io/heart: "", tier: gold}
      # The lab's machines have no /dev/kmsg, and even their /proc/sys/net is read-only.
      kubelet-extra-config: "{featureGates: {KubeletInUserNamespace: true}}"
      proxy-extra-config: "{conntrack: {tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}, iptables: {localhostNodePorts: false}}"
  kubernetes-worker: {charm: ./worker.charm, num_units: 1, to: ["1"]}
  # With no schema_vers, as up to 1.31, a worker reads only the databag.
  kubernetes-worker-vm: {charm: ./worker.charm, num_units: 1, to: ["1"], options: {schemas: ""}}
  etcd: {charm: ./etcd.charm, num_units: 1, to: ["1"]}
  easyrsa: {charm: ./easyrsa.charm, num_units: 1, to: ["1"]}
  calico: {charm: ./calico.charm}
  containerd: {charm: ./containerd.charm}
relations:
  - [kubernetes-control-plane:kube-control, kubernetes-worker:kube-control]
  - [kubernetes-control-plane:kube-control, kubernetes-worker-vm:kube-control]
  - [kubernetes-control-plane:certificates, easyrsa:client]
  - [kubernetes-control-plane:etcd, etcd:db]
  - [kubernetes-control-plane:cni, calico:cni]
  - [kubernetes-control-plane:container-runtime, containerd:containerd]
