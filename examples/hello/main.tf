# Needs no provider and no cloud: terraform_data is part of the engine.
terraform {
  required_version = ">= 1.4"
}

variable "name" {
  type    = string
  default = "world"
}

resource "terraform_data" "greeting" {
  input = "Hello, ${var.name}!"
}

output "greeting" {
  value = terraform_data.greeting.output
}
