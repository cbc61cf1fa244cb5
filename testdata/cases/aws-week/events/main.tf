# The test gives each root a backend, the variable env, and its files in env/.
resource "aws_sns_topic" "events" {
  name = "${var.env}-events-1"
}

output "topic" { value = aws_sns_topic.events.arn }
