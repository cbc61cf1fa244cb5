//go:build !linux

package broker

import "net"

// peerProcess is never needed here, where the broker serves no engine that has a wrapper.
func peerProcess(net.Conn) int { return 0 }
