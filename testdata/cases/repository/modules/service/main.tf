terraform {
  required_providers {
    test = { source = "example.com/tfrun/test" }
  }
}

variable "name" { type = string }
variable "settings" { type = map(string) }

module "label" {
  source = "../label"
  name   = var.name
}

resource "test_thing" "service" {
  name  = module.label.text
  value = jsonencode(merge(var.settings, { release = "1" }))
}

output "id" { value = test_thing.service.id }
