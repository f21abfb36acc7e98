// Package sim tests a fleet of servers against a ledger of every hit. It runs the
// real code and the real Lua in fake time, behind a network and a Redis that fail.
// It has only tests; docs/faults.md says how to run, replay and extend them.
package sim
