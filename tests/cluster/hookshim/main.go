// Hookshim is every hook tool of a packed unit under test, and its systemctl.
// Like jujuc, it acts as the tool that it is called by. Package relay has its
// protocol. A hook starts it dozens of times, so it imports little, and its
// runtime skips what a short life does not need.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0
package main

import (
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
)

func main() {
	answer, err := call()
	fields := strings.SplitN(string(answer), "\x00", 3)
	if err != nil {
		fields = []string{"1", "ERROR cannot reach the stand-in: " + err.Error() + "\n", ""}
	} else if len(fields) < 3 {
		fields = []string{"1", "ERROR the stand-in did not answer\n", ""}
	}
	code, _ := strconv.Atoi(fields[0])
	_, _ = os.Stderr.WriteString(fields[1])
	if _, err := os.Stdout.WriteString(fields[2]); err != nil {
		code = 1
	}
	os.Exit(code)
}

func call() ([]byte, error) {
	stdin, err := io.ReadAll(os.Stdin)
	if err != nil {
		return nil, err
	}
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	socket := os.NewFile(uintptr(fd), "socket")
	defer socket.Close()
	if err := syscall.Connect(fd, &syscall.SockaddrUnix{Name: os.Getenv("JUJU_AGENT_SOCKET_ADDRESS")}); err != nil {
		return nil, err
	}
	if _, err := socket.WriteString(strconv.Itoa(len(os.Args)) + "\x00" + strings.Join(os.Args, "\x00") + "\x00" + string(stdin)); err != nil {
		return nil, err
	}
	if err := syscall.Shutdown(fd, syscall.SHUT_WR); err != nil {
		return nil, err
	}
	return io.ReadAll(socket)
}
