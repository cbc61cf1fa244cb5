# Apply on the emulator, and then plan with -var=release=2.
variable "team" {}
variable "release" { default = 1 }

provider "aws" {
  region                      = "us-east-1"
  access_key                  = "offline"
  secret_key                  = "offline"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

locals {
  next = var.release > 1
  tags = { CostCenter = local.next ? "cc-200" : "cc-100" }
}

resource "aws_vpc" "moving" {
  cidr_block = local.next ? "10.1.0.0/16" : "10.0.0.0/16"
}

resource "aws_subnet" "private" {
  count      = 3
  vpc_id     = aws_vpc.moving.id
  cidr_block = cidrsubnet(aws_vpc.moving.cidr_block, 8, count.index)
}

resource "aws_security_group" "web" {
  name = var.team
  dynamic "ingress" {
    for_each = local.next ? [80, 22, 443, 8080] : [80, 443, 8080]
    content {
      protocol    = "tcp"
      from_port   = ingress.value
      to_port     = ingress.value
      cidr_blocks = ["0.0.0.0/0"]
    }
  }
}

resource "aws_iam_policy" "access" {
  name = var.team
  tags = local.tags
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Sid = "Read", Effect = "Allow", Action = ["s3:GetObject", "s3:ListBucket"], Resource = "*" },
      { Sid = "Delete", Effect = local.next ? "Allow" : "Deny", Action = "s3:DeleteBucket", Resource = "*" },
    ]
  })
}

resource "aws_cloudwatch_log_group" "logs" {
  count = 3
  name  = "${var.team}-${count.index}"
  tags  = local.tags
}

resource "aws_sns_topic" "events" {
  name = var.team
  tags = local.tags
}

resource "aws_ecr_repository" "images" {
  name = var.team
  tags = local.tags
}

resource "aws_vpc" "steady" {
  cidr_block = "10.9.0.0/16"
  tags       = local.tags
}

resource "random_password" "hint" {
  length  = 16
  special = false
}

resource "aws_sqs_queue" "hinted" {
  count = local.next ? 1 : 0
  name  = var.team
  tags  = { Hint = random_password.hint.result }
}

output "hint" {
  value     = local.next ? random_password.hint.result : "none"
  sensitive = true
}
