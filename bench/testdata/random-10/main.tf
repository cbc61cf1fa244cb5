variable "team" {}

resource "random_id" "item" {
  count       = 10
  byte_length = 8
  prefix      = var.team
}
