# The endpoints and options of the other charms, as far as the bundles and overlays use them.
kubernetes-worker:
  provides: {cni: kubernetes-cni, container-runtime: container-runtime}
  requires: {kube-control: kube-control, certificates: tls-certificates}
  options: {channel: string, ingress: boolean}
kubeapi-load-balancer:
  provides: {lb-consumers: loadbalancer}
  requires: {certificates: tls-certificates}
etcd:
  provides: {db: etcd}
  requires: {certificates: tls-certificates}
  options: {channel: string}
easyrsa:
  provides: {client: tls-certificates}
calico:
  subordinate: true
  requires: {cni: kubernetes-cni, etcd: etcd}
  options: {vxlan: string}
containerd:
  subordinate: true
  requires: {containerd: container-runtime}
