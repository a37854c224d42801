// Hookshim is every hook tool of a packed unit under test. Like jujuc, it acts
// as the tool that it is called by.
package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/muster-charm/muster/tests/cluster/relay"
)

func main() {
	var answer relay.Answer
	stdin, err := io.ReadAll(os.Stdin)
	if err == nil {
		answer, err = relay.Call(filepath.Base(os.Args[0]), stdin, os.Args[1:])
	}
	if err == nil {
		_, err = os.Stdout.Write(answer.Stdout)
	}
	if err != nil {
		answer = relay.Answer{Code: 1, Stderr: fmt.Sprintln("ERROR", err)}
	}
	fmt.Fprint(os.Stderr, answer.Stderr)
	os.Exit(answer.Code)
}
