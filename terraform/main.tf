resource "juju_application" "muster" {
  name       = var.app_name
  model_uuid = var.model_uuid

  # On Charmhub, this name is the stock charm's.
  local_charm {
    name = "kubernetes-control-plane"
    path = var.charm_path
    base = var.base
  }

  config            = var.config
  constraints       = var.constraints
  endpoint_bindings = var.endpoint_bindings
  machines          = var.machines
  units             = var.machines == null ? var.units : null

  dynamic "expose" {
    for_each = var.expose == null ? [] : [var.expose]

    content {
      cidrs     = expose.value.cidrs
      endpoints = expose.value.endpoints
      spaces    = expose.value.spaces
    }
  }
}
