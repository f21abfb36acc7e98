package harness

import (
	"bufio"
	"bytes"
	"net"
	"slices"
	"time"
)

const (
	// lateBy spans several flushes at the intervals that tests use.
	lateBy = 300 * time.Millisecond

	// backlog is how many requests a client can send before it reads a reply.
	backlog = 1024
)

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		if p.fault == cut {
			client.Close()
		} else {
			p.clients[client] = struct{}{}
			p.relays.Go(func() { p.serve(client) })
		}
		p.mu.Unlock()
	}
}

// serve reads ahead of the relay, because a client in the middle of a long
// pipeline takes no replies.
func (p *Proxy) serve(client net.Conn) {
	requests := make(chan request, backlog)
	p.relays.Go(func() {
		defer close(requests)
		r := bufio.NewReaderSize(client, 64<<10)
		for req, err := readRequest(r); err == nil; req, err = readRequest(r) {
			requests <- req
		}
	})
	p.relay(client, requests)
	client.Close()
	p.mu.Lock()
	delete(p.clients, client)
	p.mu.Unlock()
}

func (p *Proxy) relay(client net.Conn, requests <-chan request) {
	conn, server, err := p.dial()
	if err != nil {
		return
	}
	defer conn.Close()
	for req := range requests {
		f := p.strike(req, dropRequest, holdRequest, silence, scramble)
		switch f {
		case dropRequest:
			return
		case late:
			p.relays.Go(func() {
				time.Sleep(lateBy)
				_ = p.deliver(req) // a late copy may be lost too
			})
			return
		case double:
			_ = p.deliver(req) // the first copy may be lost too
		}
		_ = conn.SetDeadline(time.Now().Add(Patience)) // a closed conn fails below
		reply, err := roundTrip(server, req)
		if err != nil {
			return
		}
		// NOSCRIPT applied nothing, so a fault on replies waits for the resend.
		if f == none && !bytes.Contains(reply, []byte("-NOSCRIPT")) {
			f = p.strike(req, dropReply, holdReply)
		}
		if f == dropReply {
			return
		}
		if _, err := client.Write(reply); err != nil {
			return
		}
	}
}

// strike returns the fault that befalls req, if the one in force is among those
// given. It sits out a hold.
func (p *Proxy) strike(req request, among ...fault) fault {
	p.mu.Lock()
	f, lifted := p.chooseLocked(req, among), p.lifted
	if f != none {
		p.left--
		p.caught++
		if req.write {
			p.captured = append(p.captured, req)
		}
	}
	p.mu.Unlock()
	if f == holdRequest || f == holdReply || f == silence {
		<-lifted
		return none
	}
	return f
}

func (p *Proxy) chooseLocked(req request, among []fault) fault {
	switch {
	case p.left == 0 || !slices.Contains(among, p.fault) || !req.write && p.fault != silence:
		return none
	case p.fault != scramble:
		return p.fault
	case p.random.Float64() >= p.rate:
		return none
	}
	choices := []fault{dropRequest, dropReply, double, late}
	return choices[p.random.IntN(len(choices))]
}

func (p *Proxy) dial() (net.Conn, *bufio.ReadWriter, error) {
	conn, err := net.Dial("tcp", p.target)
	if err != nil {
		return nil, nil, err
	}
	return conn, bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn)), conn.SetDeadline(time.Now().Add(Patience))
}

// deliver runs req on a connection of its own, and discards the reply.
func (p *Proxy) deliver(req request) error {
	conn, server, err := p.dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = roundTrip(server, req)
	return err
}
