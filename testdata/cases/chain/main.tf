resource "terraform_data" "first" {
  input = "one"
}

resource "terraform_data" "second" {
  count = 2
  input = terraform_data.first.output
}

resource "terraform_data" "third" {
  input = terraform_data.second[*].output
}

output "third" {
  value = terraform_data.third.output
}
