package proc

import (
	"math/rand/v2"
	"net"
	"sync"

	"github.com/juju/errors"
)

// The range lies below the one from which Linux gives ports to outgoing
// connections, so none of those takes a port while its server restarts.
const firstPort, portCount = 20000, 10000

var reservations struct {
	sync.Mutex
	held []net.PacketConn
}

// ReservePorts sets each of ports to a free loopback TCP port. No other call
// is given the same one, in any process, until this process ends.
func ReservePorts(ports ...*int) error {
	reservations.Lock()
	defer reservations.Unlock()
	start := rand.IntN(portCount)
	for i := 0; i < portCount && len(ports) > 0; i++ {
		if port := firstPort + (start+i)%portCount; reserve(port) {
			*ports[0], ports = port, ports[1:]
		}
	}
	if len(ports) > 0 {
		return errors.Errorf("cannot find a free port from %d to %d", firstPort, firstPort+portCount-1)
	}
	return nil
}

// reserve holds the UDP port of the same number as a lock on the TCP port.
func reserve(port int) bool {
	loopback := net.IPv4(127, 0, 0, 1)
	lock, err := net.ListenUDP("udp", &net.UDPAddr{IP: loopback, Port: port})
	if err != nil {
		return false
	}
	probe, err := net.ListenTCP("tcp", &net.TCPAddr{IP: loopback, Port: port})
	if err != nil {
		lock.Close()
		return false
	}
	probe.Close()
	reservations.held = append(reservations.held, lock)
	return true
}
