terraform {
  required_providers {
    test = { source = "example.com/tfrun/test" }
  }
}

resource "test_thing" "alarm" { name = "alarm" }
