package clicmd

import (
	"os"
	"os/signal"
)

// becomeEngine waits for the engine, which gets Ctrl-C from the console by itself.
func becomeEngine(config Config, path string, args, env []string) (int, error) {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	return config.runAttached(path, args, env)
}
