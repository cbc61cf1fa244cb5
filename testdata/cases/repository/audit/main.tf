terraform {
  required_providers {
    test = { source = "example.com/tfrun/test" }
  }
}

resource "test_thing" "audit" {
  name  = "audit"
  value = file("${path.module}/../policies/audit.txt")
}
