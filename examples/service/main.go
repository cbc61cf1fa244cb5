// Command service is a reference host: an HTTP service that plans one folder,
// shows the plan on a page, and applies it once somebody approves.
//
// It needs no graceful shutdown. An engine outlives the process that started
// it, and the next start of the service attaches to its run.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/tfrun-sdk/tfrun/command"
)

const tokenVariable = "TFRUN_SERVICE_TOKEN"

func main() {
	dir := flag.String("dir", ".", "the root module's `folder`")
	port := flag.Int("port", 8080, "the port on 127.0.0.1; 0 picks a free one")
	flag.Parse()
	log.Fatal(serve(*dir, *port, os.Getenv(tokenVariable)))
}

func serve(dir string, port int, givenToken string) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder", dir)
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return err
	}
	// Providers and provisioners inherit the environment, and must not be able to approve.
	host := command.Host{Dir: dir, Env: append(os.Environ(), tokenVariable+"=")}
	s := &service{host: host, live: map[string]*run{}}
	if err := s.resume(context.Background()); err != nil {
		log.Print("some earlier runs cannot be read: ", err)
	}

	token := cmp.Or(givenToken, rand.Text())
	link := "http://" + listener.Addr().String() + "/"
	if givenToken == "" {
		link += "#" + token // a browser never sends the fragment
	}
	fmt.Println("Open", link)
	server := &http.Server{Handler: s.handler(token), ReadHeaderTimeout: 10 * time.Second}
	return server.Serve(listener)
}
