variable "tenant" {
  type = string
}

variable "servers" {
  type = set(string)
}

resource "terraform_data" "server" {
  for_each = var.servers
}

output "servers" {
  value = { for name, server in terraform_data.server : "${var.tenant}-${name}" => server.id }
}
