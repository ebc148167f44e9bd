// Package ids issues numbers that no other caller, in any process, gets.
//
// Most people want a [Sequence], which counts 1, 2, 3 and so on:
//
//	id, err := ids.NewSequence(c, "order").Next(ctx)
//
// A client reserves a block of numbers at a time and hands them out from
// memory, so IDs have gaps, and no order across clients unless
// [WithBlockSize] is 1.
//
// A [Snowflake] issues 64-bit IDs that sort by time. Each client leases a worker
// number, and then needs the server only to renew that lease.
//
// Handles are safe for concurrent use and may be made per request: what they
// have reserved is kept by the client.
package ids
