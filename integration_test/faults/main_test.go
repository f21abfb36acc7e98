// Package faults_test holds several writers to an exact tally while real Redis
// servers, the network and the writers themselves fail.
package faults_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9/logging"
)

var (
	// seed decides the keys, the late hits and the proxy's choices. It cannot
	// decide how the processes interleave.
	seed uint64

	// leastHits is how many hits TestCountsThroughFaults makes at the least.
	leastHits uint64
)

func TestMain(m *testing.M) {
	logging.Disable() // go-redis reports every failed dial
	if addr := os.Getenv(childVariable); addr != "" {
		if err := runChild(addr); err != nil {
			exit(err)
		}
		return
	}
	seed, leastHits = setting("HITRING_SEED", "1"), setting("HITRING_HITS", "10000000")
	fmt.Printf("HITRING_SEED=%d HITRING_HITS=%d\n", seed, leastHits)
	// The tests mostly wait on servers, so more can overlap than there are cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		exit(err)
	}
	m.Run()
}

func setting(name, fallback string) uint64 {
	n, err := strconv.ParseUint(cmp.Or(os.Getenv(name), fallback), 10, 63)
	if err != nil {
		exit(fmt.Errorf("%s must be a whole number: %w", name, err))
	}
	return n
}

func exit(err error) {
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// random returns one of the seed's independent sequences.
func random(stream int) *rand.Rand { return rand.New(rand.NewPCG(seed, uint64(stream))) }
