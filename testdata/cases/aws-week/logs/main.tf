resource "aws_cloudwatch_log_group" "old" {
  name = var.env
}
