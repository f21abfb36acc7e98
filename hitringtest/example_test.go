package hitringtest_test

import (
	"testing"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/hitringtest"
)

func Example() {
	counter, fleet := hitringtest.New(t, aggregator.Config{})
	fleet.AddServer().Hit("/search")

	fleet.Advance(59 * time.Second)
	if n, err := counter.Count(t.Context(), "/search", time.Minute); n != 1 {
		t.Errorf("the other server's hit counts as %d: %v", n, err)
	}

	fleet.Advance(time.Second)
	if n, err := counter.Count(t.Context(), "/search", time.Minute); n != 0 || err != nil {
		t.Errorf("a minute later it counts as %d: %v", n, err)
	}
}

// t stands for the argument of the test that holds the example.
var t *testing.T

func TestExample(test *testing.T) {
	t = test
	Example()
}
