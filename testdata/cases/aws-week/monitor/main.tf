data "terraform_remote_state" "app" {
  backend = "s3"
  config  = { bucket = "states", key = "${var.env}/app", use_path_style = true }
}

resource "terraform_data" "dashboard" {
  input = "Messages in ${data.terraform_remote_state.app.outputs.topic}"
}
