variable "name" { type = string }
variable "cidr" { type = string }

module "network" {
  source = "./network"
  name   = var.name
  cidr   = var.cidr
}

module "storage" {
  source = "./storage"
  name   = var.name
}

module "compute" {
  source         = "./compute"
  name           = var.name
  subnet         = module.network.subnet
  security_group = module.network.security_group
  queue          = module.storage.queue
  topic          = module.storage.topic
}
