variable "app_name" {
  description = "The application's name."
  type        = string
  default     = "kubernetes-control-plane"
}

variable "base" {
  description = "The operating system of the units. Changing it replaces the application."
  type        = string
  default     = "ubuntu@24.04"
}

variable "charm_path" {
  description = "The .charm file that `make charm` packs. A new file refreshes the application."
  type        = string
}

variable "config" {
  description = "The charm's options."
  type        = map(string)
  default     = {}
}

variable "constraints" {
  description = "Juju constraints, such as \"cores=2 mem=8G\". Changing them replaces the application."
  type        = string
  default     = null
}

variable "endpoint_bindings" {
  description = "The space of each endpoint. An entry without an endpoint sets the default."
  type        = set(object({ endpoint = optional(string), space = string }))
  default     = null
}

variable "expose" {
  description = "Opens the API server's port: {} for everyone, or comma-separated lists that narrow it."
  type        = object({ cidrs = optional(string), endpoints = optional(string), spaces = optional(string) })
  default     = null
}

variable "machines" {
  description = "The ids of machines that each get one unit. If set, it replaces units."
  type        = set(string)
  default     = null
}

variable "model_uuid" {
  description = "The model to deploy to."
  type        = string
}

variable "units" {
  description = "The number of units."
  type        = number
  default     = 1
}
