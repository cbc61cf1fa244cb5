terraform {
  backend "local" {}
}
variable "env" {}
variable "network_env" { default = "" }
data "terraform_remote_state" "network" {
  backend = "local"
  config  = { path = "../${coalesce(var.network_env, var.env)}-network.tfstate" }
}
resource "terraform_data" "app" { input = data.terraform_remote_state.network.outputs.name }
output "network" { value = terraform_data.app.input }
