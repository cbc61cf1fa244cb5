# Plans with no network: the keys are dummies and every account check is off.
provider "aws" {
  region                      = "us-east-1"
  access_key                  = "offline"
  secret_key                  = "offline"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

# Ten services of 30 resources, each resource of its own type.
module "service" {
  source = "./service"
  count  = 10
  name   = "service-${count.index}"
  cidr   = cidrsubnet("10.0.0.0/8", 8, count.index)
}
