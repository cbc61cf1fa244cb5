terraform {
  backend "local" {}
}
variable "env" {}
resource "terraform_data" "trail" { input = var.env }
