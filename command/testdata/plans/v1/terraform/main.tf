resource "terraform_data" "kept" {}

variable "password" {}
variable "token" { ephemeral = true }
variable "unused" {
  ephemeral = true
  default   = "never given"
}
resource "terraform_data" "added" {
  input = var.password
  provisioner "local-exec" { command = "echo the password is ${var.password}" }
  provisioner "local-exec" { command = "echo ${var.token} > token.txt" }
}
