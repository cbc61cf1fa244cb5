# Apply, and then plan with -var=release=2: a few dangerous changes among many like ones.
variable "release" { default = 1 }

locals {
  next  = var.release > 1
  teams = [for i in range(150) : format("team-%03d", i)]
}

resource "terraform_data" "bucket" {
  for_each = toset(local.teams)
  input = {
    name        = each.key
    cost_center = !local.next ? "cc-100" : each.key == "team-112" ? "cc-999" : "cc-200"
    acl         = local.next && each.key == "team-087" ? "public-read" : "private"
  }
}

resource "terraform_data" "policy" {
  input = jsonencode({
    Statement = [for i in range(40) : { Sid = "s${i}", Action = "s3:*", Effect = local.next && i == 17 ? "Allow" : "Deny" }]
  })
}

resource "terraform_data" "chart" {
  input = yamlencode({
    for i in range(60) : "service${i}" => { image = "app:1", replicas = local.next && i == 41 ? 0 : 3 }
  })
}

resource "terraform_data" "network" {
  triggers_replace = local.next ? "10.1.0.0/16" : "10.0.0.0/16"
}

locals {
  placement = { network = terraform_data.network.id }
}

module "cluster" {
  source    = "./cluster"
  placement = local.placement
}

resource "terraform_data" "database" {
  triggers_replace = module.cluster.subnet
}

resource "random_password" "admin" {
  length = local.next ? 32 : 24
}
