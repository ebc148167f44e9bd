// Package job runs a program under a lease, and ends it and all that it started
// before anyone else can hold.
//
// On Unix the program leads a process group of its own. This process passes
// signals and the terminal on to that group, and ends it when the lease does. A
// third process, the guard, kills the group if this one is killed or stopped.
package job

import (
	"context"
	"os/exec"
	"time"
)

// Lease is what a program runs under.
type Lease interface {
	// Context ends when the hold can no longer be trusted.
	Context() context.Context
	// Expires is the earliest time at which another may hold.
	Expires() time.Time
}

// Job is a program, which inherits this process's standard files.
type Job struct {
	Command *exec.Cmd
	Lease   Lease
	// Grace is the most time between asking the program to end, on a loss, and
	// killing it. The kill also comes at least this long before the lease expires.
	Grace time.Duration
}

// Result is how a program ended.
type Result struct {
	// Code is its exit status, or 128 plus the signal that ended it.
	Code int
	// Finished says that it exited by itself, with any status.
	Finished bool
}

// StartError means that the program could not be started.
type StartError struct{ error }

func (e StartError) Unwrap() error { return e.error }
