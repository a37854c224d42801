output "application" {
  description = "The juju_application resource."
  value       = juju_application.muster
}

output "provides" {
  description = "The endpoints that the charm provides, by name."
  value = {
    for endpoint in [
      "cni",
      "container-runtime",
      "cos-agent",
      "kube-control",
      "tokens",
    ] : endpoint => { kind = "endpoint", name = juju_application.muster.name, endpoint = endpoint }
  }
}

output "requires" {
  description = "The endpoints that the charm requires, by name."
  value = {
    for endpoint in [
      "aws",
      "azure",
      "ceph-client",
      "certificates",
      "dns-provider",
      "etcd",
      "external-cloud-provider",
      "gcp",
      "ha",
      "keystone-credentials",
      "loadbalancer-external",
      "loadbalancer-internal",
      "openstack",
      "vault-kv",
    ] : endpoint => { kind = "endpoint", name = juju_application.muster.name, endpoint = endpoint }
  }
}
