terraform {
  required_providers {
    test = { source = "example.com/tfrun/test" }
  }
}

variable "subnet_ids" { type = list(string) }
variable "nat_id" { type = string }
variable "password" {
  type      = string
  sensitive = true
}

resource "test_thing" "database" {
  name   = "database"
  value  = join(",", compact(concat(var.subnet_ids, [var.nat_id])))
  secret = var.password
}

output "url" {
  value     = "db://shop:${var.password}@${test_thing.database.name}"
  sensitive = true
}
