package main

import (
	"errors"
	"testing"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/hitringtest"
)

func senderOn(t *testing.T, codes *aggregator.Counter) *sender {
	t.Helper()
	s, err := newSender(codes)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func expect(t *testing.T, s *sender, want error) {
	t.Helper()
	if err := s.send(t.Context(), "user-1"); !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestTheFourthCodeWaitsAnHour(t *testing.T) {
	codes, fleet := hitringtest.New(t, aggregator.Config{})
	s := senderOn(t, codes)
	for range 3 {
		expect(t, s, nil)
	}
	fleet.Advance(time.Hour - time.Second)
	expect(t, s, errTooMany)
	fleet.Advance(time.Second)
	expect(t, s, nil)
}

func TestServersShareTheLimit(t *testing.T) {
	codes, fleet := hitringtest.New(t, aggregator.Config{})
	here, there := senderOn(t, codes), senderOn(t, fleet.AddServer())
	for range 3 {
		expect(t, here, nil)
	}
	expect(t, there, errTooMany)
}

func TestNoCodeIsSentWithoutRedis(t *testing.T) {
	codes, fleet := hitringtest.New(t, aggregator.Config{})
	s := senderOn(t, codes)
	fleet.StopRedis()
	expect(t, s, errTooMany)
	fleet.StartRedis()
	expect(t, s, nil)
}
