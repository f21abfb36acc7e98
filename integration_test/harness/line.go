package harness

import (
	"bytes"
	"context"
	"errors"
	"net"
	"time"
)

// A line has room for so many packets each way, of at most so many bytes.
const packetsInFlight, packetSize = 4096, 64 << 10

// line is one connection across a Network.
type line struct {
	*Network
	openedIn int // the era
	trip     int // the place of its latest request in the chain of round trips
}

type packet struct {
	data []byte // nil for the end of the stream
	due  time.Time
}

// carry takes over a connection to a server, and returns the client's end of it.
func (n *Network) carry(server net.Conn) (net.Conn, error) {
	client, near, err := socketPair()
	if err != nil {
		return nil, errors.Join(err, server.Close())
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ended.Err() != nil {
		return nil, errors.Join(net.ErrClosed, client.Close(), near.Close(), server.Close())
	}
	l := &line{Network: n, openedIn: n.era}
	l.pump(near, server, func() { l.trip = n.trips + 1 }, func() {})
	l.pump(server, near, func() {}, func() { n.trips = max(n.trips, l.trip) })
	return client, nil
}

// socketPair is net.Pipe with real sockets, whose state go-redis looks at.
func socketPair() (a, b net.Conn, err error) {
	listener, err := net.Listen("tcp", loopback("0"))
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	if a, err = net.Dial("tcp", listener.Addr().String()); err != nil {
		return nil, nil, err
	}
	if b, err = listener.Accept(); err != nil {
		return nil, nil, errors.Join(err, a.Close())
	}
	return a, b, nil
}

// pump starts one direction of the line. It calls sent and arrived for each
// packet, with the Network locked.
func (l *line) pump(from, to net.Conn, sent, arrived func()) {
	context.AfterFunc(l.ended, func() { to.Close() })
	packets := make(chan packet, packetsInFlight)
	l.lines.Go(func() {
		defer close(packets)
		buffer := make([]byte, packetSize)
		for open := true; open; {
			size, err := from.Read(buffer)
			l.mu.Lock()
			p := packet{due: time.Now().Add(l.roundTrip / 2)}
			if open = err == nil; open {
				p.data = bytes.Clone(buffer[:size])
				sent()
			}
			l.mu.Unlock()
			packets <- p
		}
	})
	l.lines.Go(func() {
		for p := range packets {
			switch {
			case !l.travel(p, arrived):
			case p.data == nil:
				to.Close()
			default:
				_, _ = to.Write(p.data) // the other direction passes on a broken connection
			}
		}
	})
}

// travel waits until a packet is at the far end, and is false if it gets lost.
func (l *line) travel(p packet, arrived func()) bool {
	time.Sleep(time.Until(p.due))
	l.mu.Lock()
	flowing := l.flowing
	l.mu.Unlock()
	select {
	case <-flowing:
	case <-l.ended.Done():
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.openedIn != l.era {
		return false
	}
	arrived()
	return true
}
