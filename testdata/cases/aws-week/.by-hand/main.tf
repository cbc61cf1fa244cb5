# What somebody does outside the repository.
provider "aws" {
  region = "us-east-1"
}

resource "aws_cloudwatch_log_group" "manual" {
  name = "manual"
}

resource "aws_ssm_parameter" "mode" {
  name           = "/prod/mode"
  type           = "String"
  insecure_value = "debug"
  overwrite      = true
}
