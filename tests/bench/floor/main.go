// Floor does the least that a hook could do for a new worker: it reads a token
// file with gocsv, and replaces it atomically.
package main

import (
	"bytes"
	"log"
	"os"

	"github.com/gocarina/gocsv"

	"github.com/muster-charm/muster/lib/host"
)

type record struct{ Token, User, UID, Groups, Role, ID, Issued, Expires string }

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: floor FILE")
	}
	if err := rewrite(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func rewrite(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var records []record
	if err := gocsv.UnmarshalWithoutHeaders(bytes.NewReader(data), &records); err != nil {
		return err
	}
	out := bytes.NewBuffer(make([]byte, 0, len(data)))
	if err := gocsv.MarshalWithoutHeaders(records, out); err != nil {
		return err
	}
	return host.WriteAtomic(path, out.Bytes(), 0o600)
}
