variable "size" { default = 1 }
resource "terraform_data" "network" { input = var.size }
output "size" { value = var.size }
