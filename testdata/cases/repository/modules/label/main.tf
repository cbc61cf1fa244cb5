variable "name" { type = string }

output "text" { value = "shop-${var.name}" }
