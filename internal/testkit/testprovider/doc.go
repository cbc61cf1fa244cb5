// Package testprovider is a provider that fails, stalls and drifts on demand.
//
// Its objects live in a [Cloud], a folder that a test inspects and steers while
// the engine runs. Serve it in process from [New], or as a locked binary from
// the mirror that [Build] makes.
//
//	terraform {
//	  required_providers {
//	    test = { source = "example.com/tfrun/test" }
//	  }
//	}
//	provider "test" {
//	  cloud    = "/some/folder" # default: $TEST_CLOUD, then "cloud"
//	  region   = "north"        # "invalid" fails validation, "deprecated" warns
//	  token    = "sensitive"
//	  key_file = "key.pem"      # must exist
//	}
//	resource "test_thing" "a" { # test_widget is the same, and can be moved to
//	  name   = "a"              # the import ID; a change replaces the object
//	  value  = "x"
//	  secret = "sensitive"
//	}
//	data "test_lookup" "a" { name = "a" }       # value
//	data "test_process" "a" { variable = "HOME" } # value, dir
//	ephemeral "test_token" "a" { name = "a" }   # value
//	output "a" { value = provider::test::shout("a") }
package testprovider
