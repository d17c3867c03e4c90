package cluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
)

// FreePort returns a loopback port below those that the kernel hands out, so that it stays free until a program binds it,
// and while that restarts.
func FreePort() (int, error) {
	for range 100 {
		port := 20000 + rand.IntN(10000)
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, errors.New("no loopback port is free")
}
