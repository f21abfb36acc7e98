package server

import "sync"

// bounded keeps what is costly to make, up to a number of values. To make room it
// drops an arbitrary one, so that a lookup has no order of use to write down.
type bounded[K comparable, V any] struct {
	most int

	mu     sync.RWMutex
	values map[K]V
}

func newBounded[K comparable, V any](most int) *bounded[K, V] {
	return &bounded[K, V]{most: most, values: make(map[K]V)}
}

// get returns a key's value, and makes it if need be. It keeps no failure.
func (b *bounded[K, V]) get(key K, create func() (V, error)) (V, error) {
	b.mu.RLock()
	value, found := b.values[key]
	b.mu.RUnlock()
	if found {
		return value, nil
	}
	value, err := create()
	if err != nil {
		return value, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for other := range b.values {
		if len(b.values) < b.most {
			break
		}
		delete(b.values, other)
	}
	b.values[key] = value
	return value, nil
}
