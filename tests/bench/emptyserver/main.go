// Command emptyserver serves HTTPS with a handler that does nothing. It is the
// yardstick for the webhook's throughput.
package main

import (
	"flag"
	"log"
	"net/http"
)

func main() {
	address := flag.String("listen", "", "the address to listen on")
	cert := flag.String("tls-cert", "", "the certificate file")
	key := flag.String("tls-key", "", "the private key file")
	flag.Parse()
	handler := func(http.ResponseWriter, *http.Request) {}
	log.Fatal(http.ListenAndServeTLS(*address, *cert, *key, http.HandlerFunc(handler)))
}
