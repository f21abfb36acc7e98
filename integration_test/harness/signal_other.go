//go:build !unix

package harness

import "os"

var freezeSignal, thawSignal os.Signal
