terraform {
  required_providers {
    test = { source = "example.com/tfrun/test" }
  }
}

data "terraform_remote_state" "network" {
  backend = "local"
  config  = { path = "${path.module}/../network/terraform.tfstate" }
}

resource "test_thing" "cache" {
  name  = "cache"
  value = "${data.terraform_remote_state.network.outputs.vpc_id} in ${data.terraform_remote_state.network.outputs.zone}"
}
