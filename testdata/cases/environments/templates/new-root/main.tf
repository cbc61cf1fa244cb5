resource "terraform_data" "example" {}
