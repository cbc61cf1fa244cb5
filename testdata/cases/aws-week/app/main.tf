data "terraform_remote_state" "events" {
  backend = "s3"
  config  = { bucket = "states", key = "${var.env}/events", use_path_style = true }
}

resource "aws_sns_topic_subscription" "jobs" {
  topic_arn = data.terraform_remote_state.events.outputs.topic
  protocol  = "sqs"
  endpoint  = "arn:aws:sqs:us-east-1:123456789012:${var.env}-jobs"
}

resource "aws_ssm_parameter" "mode" {
  name           = "/${var.env}/mode"
  type           = "String"
  insecure_value = "normal"
}

output "topic" { value = aws_sns_topic_subscription.jobs.topic_arn }
