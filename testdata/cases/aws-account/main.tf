# Many kinds of object, several of which have attributes that another resource manages.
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
}

variable "owner" {
  type    = string
  default = "platform"
}

variable "destinations" {
  type    = set(string)
  default = ["0.0.0.0/0", "192.0.2.0/24"]
}

variable "instance" {
  type    = string
  default = null
}

locals {
  tags = { Owner = var.owner }
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "logs:PutLogEvents", Resource = "*" }]
  })
}

resource "aws_vpc" "main" {
  cidr_block = "10.30.0.0/16"
  tags       = local.tags

  lifecycle {
    ignore_changes = [tags]
  }
}

resource "aws_subnet" "main" {
  vpc_id            = aws_vpc.main.id
  cidr_block        = "10.30.1.0/24"
  availability_zone = "us-east-1a"
  tags              = local.tags
}

resource "aws_internet_gateway" "main" {
  tags = local.tags
}

resource "aws_internet_gateway_attachment" "main" {
  internet_gateway_id = aws_internet_gateway.main.id
  vpc_id              = aws_vpc.main.id
}

resource "aws_route_table" "main" {
  vpc_id = aws_vpc.main.id
  tags   = local.tags
}

resource "aws_route" "main" {
  for_each = var.destinations

  route_table_id         = aws_route_table.main.id
  destination_cidr_block = each.key
  gateway_id             = aws_internet_gateway_attachment.main.internet_gateway_id
}

resource "aws_route_table_association" "main" {
  subnet_id      = aws_subnet.main.id
  route_table_id = aws_route_table.main.id
}

resource "aws_network_acl" "main" {
  vpc_id = aws_vpc.main.id
  tags   = local.tags
}

resource "aws_network_acl_rule" "https" {
  network_acl_id = aws_network_acl.main.id
  rule_number    = 100
  protocol       = "tcp"
  rule_action    = "allow"
  cidr_block     = "0.0.0.0/0"
  from_port      = 443
  to_port        = 443
}

resource "aws_security_group" "web" {
  name   = "web"
  vpc_id = aws_vpc.main.id
  tags   = local.tags
}

resource "aws_security_group_rule" "https" {
  security_group_id = aws_security_group.web.id
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_blocks       = ["0.0.0.0/0"]
}

resource "aws_vpc_security_group_ingress_rule" "office" {
  security_group_id = aws_security_group.web.id
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_ipv4         = "192.0.2.0/24"
}

resource "aws_security_group" "inline" {
  name   = "inline"
  vpc_id = aws_vpc.main.id

  dynamic "ingress" {
    for_each = [80, 8080]
    content {
      protocol    = "tcp"
      from_port   = ingress.value
      to_port     = ingress.value
      cidr_blocks = ["10.0.0.0/8"]
    }
  }
}

resource "aws_instance" "web" {
  ami           = "ami-12c6146b"
  instance_type = "t3.micro"
  subnet_id     = aws_subnet.main.id
  tags          = local.tags

  root_block_device {
    volume_size = 10
  }
}

resource "aws_eip" "web" {
  domain   = "vpc"
  instance = var.instance
  tags     = local.tags
}

resource "aws_eip_association" "web" {
  allocation_id = aws_eip.web.id
  instance_id   = aws_instance.web.id
}

resource "aws_launch_template" "web" {
  name          = "web"
  instance_type = "t3.micro"
  description   = var.owner

  network_interfaces {
    subnet_id = aws_subnet.main.id
  }
}

resource "aws_iam_role" "web" {
  name = "web"
  tags = local.tags
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_policy" "logs" {
  name   = "logs"
  policy = local.policy
  tags   = local.tags
}

resource "aws_iam_role_policy_attachment" "logs" {
  role       = aws_iam_role.web.name
  policy_arn = aws_iam_policy.logs.arn
}

resource "aws_iam_role_policy" "inline" {
  name   = "inline"
  role   = aws_iam_role.web.id
  policy = local.policy
}

resource "aws_iam_user" "deploy" {
  name = "deploy"
  tags = local.tags
}

resource "aws_sns_topic" "alerts" {
  name = "alerts"
  tags = local.tags
}

resource "aws_sns_topic_policy" "alerts" {
  arn = aws_sns_topic.alerts.arn
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sns:Publish", Principal = { Service = "events.amazonaws.com" }, Resource = aws_sns_topic.alerts.arn }]
  })
}

resource "aws_cloudwatch_log_group" "web" {
  name              = "/web"
  retention_in_days = 7
  tags              = local.tags
}

resource "aws_ecr_repository" "web" {
  name = "web"
  tags = local.tags
}

resource "aws_dynamodb_table" "sessions" {
  name         = "sessions"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "id"
  tags         = local.tags

  attribute {
    name = "id"
    type = "S"
  }

  attribute {
    name = "user"
    type = "S"
  }

  global_secondary_index {
    name            = "by-user"
    hash_key        = "user"
    projection_type = "ALL"
  }
}

resource "aws_ssm_parameter" "owner" {
  name           = "/web/owner"
  type           = "String"
  insecure_value = var.owner
}

resource "aws_secretsmanager_secret" "web" {
  name        = "web"
  description = "Kept by ${var.owner}"
}
