// Command emptyserver serves HTTPS with a handler that does nothing. It is the
// yardstick for the webhook's throughput. With -answer, it does the least that
// any webhook must: it reads the request, and writes that text.
package main

import (
	"flag"
	"io"
	"log"
	"net/http"
)

func main() {
	address := flag.String("listen", "", "the address to listen on")
	cert := flag.String("tls-cert", "", "the certificate file")
	key := flag.String("tls-key", "", "the private key file")
	answer := flag.String("answer", "", "the JSON to answer with")
	flag.Parse()
	handler := func(http.ResponseWriter, *http.Request) {}
	if *answer != "" {
		handler = func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, *answer)
		}
	}
	log.Fatal(http.ListenAndServeTLS(*address, *cert, *key, http.HandlerFunc(handler)))
}
