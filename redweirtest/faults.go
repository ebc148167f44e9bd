package redweirtest

import "github.com/redweir/redweir"

// DropReply makes the store run c's next call and then lose the reply. Locks,
// stock, counters and IDs recover by themselves; a limiter reports
// [redweir.ErrOutcomeUnknown]. The channel is closed once a reply has been lost.
//
// Like the other faults, it panics unless this package made c.
func DropReply(c *redweir.Client) <-chan struct{} { return seatOf(c).link.DropReply("") }

// Cut silently drops all of c's traffic until [Heal], as a network partition
// does. Its calls time out, and its leases are lost as their time runs out.
func Cut(c *redweir.Client) { seatOf(c).link.Cut() }

// Heal ends a [Cut].
func Heal(c *redweir.Client) { seatOf(c).link.Heal() }
