# Adds a second worker application to either bundle, and makes each a pool.
# Give it after that bundle's own overlay:
#
#   juju deploy charmed-kubernetes --channel 1.35/stable \
#     --overlay overlays/charmed-kubernetes.yaml --overlay overlays/two-pools.yaml
applications:
  kubernetes-control-plane:
    options:
      pools: |
        - match: kubernetes-worker
          labels: {node-role.kubernetes.io/metal: ""}
        - match: kubernetes-worker-vm
          labels: {node-role.kubernetes.io/vm: ""}
          taints: ["dedicated=vm:PreferNoSchedule"]
          token-ttl: 7d
  kubernetes-worker-vm:
    charm: kubernetes-worker
    channel: 1.35/stable
    num_units: 2
    constraints: cores=2 mem=8G root-disk=16G
    options:
      channel: 1.35/stable
      # The first worker application already runs the ingress controller.
      ingress: false
relations:
  - [kubernetes-control-plane:kube-control, kubernetes-worker-vm:kube-control]
  - [easyrsa:client, kubernetes-worker-vm:certificates]
  - [calico:cni, kubernetes-worker-vm:cni]
  - [containerd:containerd, kubernetes-worker-vm:container-runtime]
