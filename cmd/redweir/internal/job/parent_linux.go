package job

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// bindToParent covers the instant before the guard knows the program. It also
// makes this process adopt the program's orphans, so that it sees them end
// where no init process would collect them.
func bindToParent(attr *syscall.SysProcAttr) {
	attr.Pdeathsig = syscall.SIGKILL
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // without it, only slower
}

// executable works even if a deploy has replaced the binary during a long wait.
func executable() (string, error) { return "/proc/self/exe", nil }
