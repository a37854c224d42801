# Juju refreshes an application only to a charm of the same name, and only if
# the endpoints in use keep their names, roles and interfaces.
name: kubernetes-control-plane
display-name: Muster
summary: A Kubernetes control plane that gives every worker tokens of its own
description: |
  Muster runs the Kubernetes API server, controller manager and scheduler, and
  stands in for the kubernetes-control-plane charm beside unmodified workers.
  Every unit of every worker application holds its own tokens, which can be
  listed, rotated and revoked while the cluster runs.

  Muster is an independent rewrite, not a Canonical product.
assumes:
  - juju >= 3.1

provides:
  cni:
    interface: kubernetes-cni
    scope: container
  container-runtime:
    interface: container-runtime
    scope: container
  cos-agent:
    interface: cos_agent
  kube-control:
    interface: kube-control
  tokens:
    interface: tokens

requires:
  aws:
    interface: aws-integration
  azure:
    interface: azure-integration
  certificates:
    interface: tls-certificates
  dns-provider:
    interface: kube-dns
  etcd:
    interface: etcd
  external-cloud-provider:
    interface: external_cloud_provider
  gcp:
    interface: gcp-integration
  ha:
    interface: hacluster
  loadbalancer-external:
    interface: loadbalancer
  loadbalancer-internal:
    interface: loadbalancer
  vault-kv:
    interface: vault-kv
  # The rest are declared so that a cluster which uses them can be refreshed.
  # Relating one is reported in the unit's status.
  ceph-client:
    interface: ceph-client
  keystone-credentials:
    interface: keystone-credentials
  openstack:
    interface: openstack-integration

peers:
  peer:
    interface: kubernetes-control-plane-peer
  # Carries nothing, but Juju 4 refuses a refresh that drops a peer endpoint.
  coordinator:
    interface: coordinator

resources:
  cni-plugins:
    type: file
    filename: cni-plugins.tar.gz
    description: The CNI reference plugins, unpacked into /opt/cni/bin. `make cni-plugins` fetches them.
  kubernetes:
    type: file
    filename: kubernetes.tar.gz
    description: The official Kubernetes server tarball. Leave it out, or attach an empty archive, to use the snaps.
