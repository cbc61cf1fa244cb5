# A network in the manner of the public modules: everything is counted, most arguments are
# variables that are null, and what other resources manage is under ignore_changes.
variable "name" { type = string }
variable "cidr" { type = string }
variable "azs" { type = list(string) }
variable "public_subnets" { type = list(string) }
variable "private_subnets" { type = list(string) }

variable "create" {
  type    = bool
  default = true
}

variable "hostname_type" {
  type    = string
  default = null
}

variable "default_routes" {
  type    = list(map(string))
  default = []
}

variable "tags" {
  type    = map(string)
  default = {}
}

locals {
  vpc_id = try(aws_vpc.this[0].id, "")
  count  = var.create ? 1 : 0
}

resource "aws_vpc" "this" {
  count = local.count

  cidr_block           = var.cidr
  enable_dns_hostnames = true
  tags                 = merge({ Name = var.name }, var.tags)

  lifecycle {
    ignore_changes = [tags["Scanned"], tags_all["Scanned"]]
  }
}

resource "aws_default_security_group" "this" {
  count = local.count

  vpc_id = aws_vpc.this[0].id
  tags   = merge({ Name = "${var.name}-default" }, var.tags)
}

resource "aws_default_network_acl" "this" {
  count = local.count

  default_network_acl_id = aws_vpc.this[0].default_network_acl_id
  subnet_ids             = null
  tags                   = merge({ Name = "${var.name}-default" }, var.tags)

  dynamic "ingress" {
    for_each = { 100 = "0.0.0.0/0" }
    content {
      rule_no    = ingress.key
      action     = "allow"
      protocol   = "-1"
      from_port  = 0
      to_port    = 0
      cidr_block = ingress.value
    }
  }

  lifecycle {
    ignore_changes = [subnet_ids]
  }
}

resource "aws_internet_gateway" "this" {
  count = local.count

  vpc_id = local.vpc_id
  tags   = merge({ Name = var.name }, var.tags)
}

resource "aws_subnet" "public" {
  count = length(var.public_subnets)

  vpc_id                              = local.vpc_id
  cidr_block                          = var.public_subnets[count.index]
  availability_zone                   = element(var.azs, count.index)
  private_dns_hostname_type_on_launch = var.hostname_type
  tags                                = merge({ Name = "${var.name}-public-${element(var.azs, count.index)}" }, var.tags)
}

resource "aws_route_table" "public" {
  count = local.count

  vpc_id = local.vpc_id
  tags   = merge({ Name = "${var.name}-public" }, var.tags)

  dynamic "route" {
    for_each = var.default_routes
    content {
      cidr_block = route.value.cidr_block
      gateway_id = lookup(route.value, "gateway_id", null)
    }
  }
}

resource "aws_route" "public_internet" {
  count = local.count

  route_table_id         = aws_route_table.public[0].id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.this[0].id

  timeouts {
    create = "5m"
  }
}

resource "aws_route_table_association" "public" {
  count = length(var.public_subnets)

  subnet_id      = element(aws_subnet.public[*].id, count.index)
  route_table_id = aws_route_table.public[0].id
}

resource "aws_subnet" "private" {
  count = length(var.private_subnets)

  vpc_id                              = local.vpc_id
  cidr_block                          = var.private_subnets[count.index]
  availability_zone                   = element(var.azs, count.index)
  private_dns_hostname_type_on_launch = var.hostname_type
  tags                                = merge({ Name = "${var.name}-private-${element(var.azs, count.index)}" }, var.tags)
}

# The tables of one zone are equal in every argument.
resource "aws_route_table" "private" {
  count = length(var.private_subnets)

  vpc_id = local.vpc_id
  tags   = merge({ Name = "${var.name}-private-${element(var.azs, count.index)}" }, var.tags)
}

resource "aws_route_table_association" "private" {
  count = length(var.private_subnets)

  subnet_id      = element(aws_subnet.private[*].id, count.index)
  route_table_id = element(aws_route_table.private[*].id, count.index)
}

resource "aws_egress_only_internet_gateway" "this" {
  count = local.count

  vpc_id = local.vpc_id
}

resource "aws_route" "private_egress" {
  count = length(var.private_subnets)

  route_table_id              = element(aws_route_table.private[*].id, count.index)
  destination_ipv6_cidr_block = "::/0"
  egress_only_gateway_id      = aws_egress_only_internet_gateway.this[0].id
}

output "vpc_id" { value = local.vpc_id }
