// Command tenants is one replica of a service that runs the modules which its tenants bring. Start any number
// of them on one database. It has no sign-in, so put it behind your own.
//
//	DATABASE_URL=postgres://localhost/tenants STORE_KEY=$(openssl rand -hex 32) go run ./examples/tenants DIR localhost:8080
//
// DIR is the replica's own disk, and may be lost. It needs an engine and bwrap on PATH. docs/replicas.md is its manual.
package main

import (
	"encoding/hex"
	"log"
	"net/http"
	"os"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/launch"
	"github.com/tfrun-sdk/tfrun/modules"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/store"
	"github.com/tfrun-sdk/tfrun/store/pgstore"
)

func main() {
	broker := &plugin.Broker{Helper: plugin.Helper()}
	key, err := hex.DecodeString(os.Getenv("STORE_KEY"))
	if len(os.Args) != 3 || err != nil || len(key) != 32 {
		log.Fatal("usage: DATABASE_URL=URL STORE_KEY=64-HEX-DIGITS tenants DIR ADDRESS")
	}
	database, err := pgstore.Open(os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	s := service{
		disk:  os.Args[1],
		space: store.Space{Store: database, Key: key},
		base: command.Host{
			Broker: broker,
			Launch: new(launch.Bubblewrap).Launch,
			Admit:  modules.Allow{Providers: []string{"hashicorp/random", "hashicorp/aws"}}.Admit,
		},
	}
	log.Fatal(http.ListenAndServe(os.Args[2], s.routes()))
}
