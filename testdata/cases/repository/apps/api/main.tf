variable "size" { type = number }
variable "database_url" { type = string }

module "service" {
  source   = "../../modules/service"
  name     = "api-${terraform.workspace}"
  settings = { size = var.size, database = var.database_url }
}
