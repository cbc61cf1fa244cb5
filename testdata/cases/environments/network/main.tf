terraform {
  backend "local" {}
}
variable "env" {}
data "local_command" "account" {
  command   = "printenv"
  arguments = ["ACCOUNT"]
}
output "name" { value = "${var.env}-${trimspace(data.local_command.account.stdout)}" }
