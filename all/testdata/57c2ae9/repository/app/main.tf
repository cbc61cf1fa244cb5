variable "network_size" {}
resource "terraform_data" "app" { input = var.network_size }
output "size" { value = terraform_data.app.output }
