// Command peer is the code of every small charm that the suite relates to
// Muster. Its argument names the charm. With none it is a pod's program, with
// "cat" a command to run in that pod, and with "bake" it prepares a machine that
// will have no unit.
//
// Each charm does all its work in every hook, and any failure ends the hook.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
)

var charmsByName = map[string]func(){
	"worker": worker, "easyrsa": easyRSA, "etcd": etcd, "calico": calico, "containerd": containerd,
}

func main() {
	log.SetFlags(0)
	if len(os.Args) == 1 {
		fmt.Println("a pod is running")
		stop := make(chan os.Signal, 1)
		signal.Notify(stop, syscall.SIGTERM)
		<-stop
		return
	}
	switch os.Args[1] {
	case "cat":
		must(io.Copy(os.Stdout, os.Stdin))
		return
	case "bake":
		bake()
		return
	}
	switch os.Getenv("JUJU_HOOK_NAME") {
	case "": // It is meter-status-changed, which has no hook tools.
	case "update-status", "leader-elected", "leader-settings-changed", "stop", "remove":
	default:
		charmsByName[os.Args[1]]()
	}
}

type bag = map[string]string

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func run(stdin []byte, program string, args ...string) []byte {
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		log.Fatalf("cannot run %s: %v", program, err)
	}
	return out
}

// ask returns a hook tool's answer.
func ask[T any](tool string, args ...string) (answer T) {
	check(json.Unmarshal(run(nil, tool, append([]string{"--format=json"}, args...)...), &answer))
	return answer
}

func relations(endpoint string) []string { return ask[[]string]("relation-ids", endpoint) }

// remotes returns the databags of the joined units.
func remotes(id string) (bags []bag) {
	for _, unit := range ask[[]string]("relation-list", "-r", id) {
		bags = append(bags, ask[bag]("relation-get", "-r", id, "-", unit))
	}
	return bags
}

func publish(id string, data bag) {
	run(must(json.Marshal(data)), "relation-set", "-r", id, "--file", "-")
}

func setStatus(state, message string) { run(nil, "status-set", state, message) }

func write(path string, content []byte) {
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, content, 0o700))
}

// kept returns the value in a file of the charm's directory, which create first fills.
func kept[T any](name string, create func() T) (value T) {
	text, err := os.ReadFile(name)
	if os.IsNotExist(err) {
		value = create()
		write(name, must(json.Marshal(value)))
		return value
	}
	check(json.Unmarshal(must(text, err), &value))
	return value
}
