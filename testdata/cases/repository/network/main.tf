terraform {
  required_providers {
    test = { source = "example.com/tfrun/test" }
  }
}

variable "zone" { default = "north" }

resource "test_thing" "vpc" {
  name  = "vpc"
  value = var.zone
}

resource "test_thing" "subnet" {
  count = 2
  name  = "subnet-${count.index}"
  value = test_thing.vpc.id
}

output "zone" { value = var.zone }
output "vpc_id" { value = test_thing.vpc.id }
output "subnet_ids" { value = test_thing.subnet[*].id }
output "nat_id" { value = var.zone == "edge" ? "nat" : null }
