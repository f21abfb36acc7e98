// Package embedded runs a stand-in for Redis inside the process.
package embedded

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/alicebob/miniredis/v2"
)

// Start returns the URL of a new, empty server, and a function that ends it.
// The URL holds a random password, which keeps other local programs out.
func Start() (url string, stop func(), err error) {
	password := rand.Text()
	server := miniredis.NewMiniRedis()
	server.RequireAuth(password)
	if err := server.Start(); err != nil {
		return "", nil, fmt.Errorf("starting the embedded Redis: %w", err)
	}
	done := make(chan struct{})
	go expire(server, done)
	return "redis://:" + password + "@" + server.Addr(), func() {
		close(done)
		server.Close()
	}, nil
}

// expire runs the TTLs down, which miniredis does only when told to.
func expire(server *miniredis.Miniredis, done <-chan struct{}) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for last := time.Now(); ; {
		select {
		case <-done:
			return
		case now := <-ticker.C:
			server.FastForward(now.Sub(last))
			last = now
		}
	}
}
