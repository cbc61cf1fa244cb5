terraform {
  required_providers {
    test = { source = "example.com/tfrun/test" }
  }
}

module "label" {
  source = "../modules/label"
  name   = "zone"
}

resource "test_thing" "zone" { name = module.label.text }
