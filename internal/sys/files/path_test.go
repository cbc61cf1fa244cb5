package files

import "testing"

func TestResolveInTheCurrentFolder(t *testing.T) {
	for _, path := range []string{"a", "../a"} {
		if got := Resolve("", path); got != path {
			t.Errorf("got %q for %q", got, path)
		}
	}
}
