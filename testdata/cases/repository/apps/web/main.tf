data "terraform_remote_state" "database" {
  backend = "local"
  config  = { path = "../../database/terraform.tfstate" }
}

module "service" {
  source   = "../../modules/service"
  name     = "web"
  settings = { database = data.terraform_remote_state.database.outputs.url }
}
