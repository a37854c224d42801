terraform {
  required_version = ">= 1.6"

  required_providers {
    juju = {
      source = "juju/juju"
      # Earlier releases have no local_charm.
      version = "> 2.2.1"
    }
  }
}
