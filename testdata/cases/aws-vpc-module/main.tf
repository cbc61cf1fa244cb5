terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

provider "aws" {
  region                  = "us-east-1"
  access_key              = "testing"
  secret_key              = "testing"
  skip_metadata_api_check = true

  default_tags {
    tags = { Team = "platform" }
  }
}

# With sixteen subnets in each tier, the module has just over 100 objects.
module "vpc" {
  source = "./vpc"

  name            = "main"
  cidr            = "10.20.0.0/16"
  azs             = ["us-east-1a", "us-east-1b", "us-east-1c"]
  public_subnets  = [for i in range(16) : cidrsubnet("10.20.0.0/16", 8, i)]
  private_subnets = [for i in range(16) : cidrsubnet("10.20.0.0/16", 8, 100 + i)]
}
