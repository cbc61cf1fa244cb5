resource "terraform_data" "trail" {
  input = var.env
}
