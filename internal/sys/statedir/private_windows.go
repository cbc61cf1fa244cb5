package statedir

import "os"

func makePrivate(dir string) error { return os.MkdirAll(dir, 0o700) }
