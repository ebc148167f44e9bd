// Package clock steps the clock of real servers, by preloading a small library into them.
// It needs Linux and a C compiler.
package clock

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/redweir/redweir/dev/chaos/internal/history"
	"github.com/redweir/redweir/internal/testkit/redistest"
)

// Supported says whether this system has a Clock.
const Supported = runtime.GOOS == "linux"

//go:embed preload/offset.c
var source string

// Clock is the time of day of the servers that were started with its Args. It is safe for concurrent use.
type Clock struct {
	dir    string
	mapped []byte // holds a shared

	mu           sync.Mutex
	offset, peak time.Duration
	steps        []history.Step
}

// shared is the memory that the servers map too. preload/offset.c describes it.
type shared struct{ offset, readsLeft, step atomic.Int64 }

// New returns a clock that is right. The caller must close it.
func New(ctx context.Context) (c *Clock, err error) {
	c = new(Clock)
	if c.dir, err = os.MkdirTemp("", "redweir-clock-"); err != nil {
		return nil, err
	}
	if err := c.prepare(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("prepare the servers' clock: %w", err)
	}
	return c, nil
}

func (c *Clock) library() string    { return filepath.Join(c.dir, "offset.so") }
func (c *Clock) offsetFile() string { return filepath.Join(c.dir, "offset") }
func (c *Clock) shared() *shared    { return (*shared)(unsafe.Pointer(&c.mapped[0])) }

func (c *Clock) prepare(ctx context.Context) error {
	compile := exec.CommandContext(ctx, "cc", "-shared", "-fPIC", "-O2", "-o", c.library(), "-x", "c", "-")
	compile.Stdin = strings.NewReader(source)
	if out, err := compile.CombinedOutput(); err != nil {
		return fmt.Errorf("it needs a C compiler: %w\n%s", err, out)
	}
	file, err := os.Create(c.offsetFile())
	if err != nil {
		return err
	}
	defer file.Close()
	const size = unsafe.Sizeof(shared{})
	if err := file.Truncate(int64(size)); err != nil {
		return err
	}
	c.mapped, err = unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return err
}

// Args returns the arguments that give this clock to the data servers of a deployment.
func (c *Clock) Args() []string {
	return []string{redistest.Env("LD_PRELOAD", c.library()), redistest.Env("CLOCK_OFFSET", c.offsetFile())}
}

// Step moves the clock of every server at once: forward, or back if by is negative.
func (c *Clock) Step(by time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	step := history.Step{Start: history.Now(), By: by}
	c.offset += by
	c.shared().offset.Store(c.offset.Microseconds())
	step.End = history.Now()
	c.peak, c.steps = max(c.peak, c.offset), append(c.steps, step)
}

// StepAtRead has the clock step just before the nth time from now that a server reads it, which
// can be within a script. stop calls the step off if it is still to come, and reports whether it
// came. Offset and Steps know nothing of it, and the next Step undoes it.
func (c *Clock) StepAtRead(n int, by time.Duration) (stop func() (came bool)) {
	s := c.shared()
	s.step.Store(by.Microseconds())
	s.readsLeft.Store(int64(n))
	return func() bool { return s.readsLeft.Swap(0) == 0 }
}

// Offset returns how far the clock is ahead of the machine's, and the furthest that it has been.
func (c *Clock) Offset() (now, peak time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.offset, c.peak
}

// Steps returns the steps so far.
func (c *Clock) Steps() []history.Step {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.steps)
}

// Verify fails unless a server has this clock. No step may be taken meanwhile.
func (c *Clock) Verify(ctx context.Context, server *redistest.Server) error {
	const rounding = time.Millisecond
	offset, _ := c.Offset()
	earliest := time.Now().Add(offset - rounding)
	read, err := server.Admin().Time(ctx).Result()
	if err == nil && (read.Before(earliest) || read.After(time.Now().Add(offset+rounding))) {
		return fmt.Errorf("the clock of %s is %v ahead, not %v: it cannot be stepped", server.Addr, time.Until(read), offset)
	}
	return err
}

// Close frees the clock. Its servers must not be started again.
func (c *Clock) Close() {
	_, _ = unix.Munmap(c.mapped), os.RemoveAll(c.dir)
}
