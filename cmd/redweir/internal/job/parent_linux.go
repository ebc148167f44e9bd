package job

import "golang.org/x/sys/unix"

// adoptOrphans makes this process the parent of the program's orphans, so that it
// sees them end where no init process would collect them.
func adoptOrphans() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // without it, only slower
}

// executable works even if a deploy has replaced the binary during a long wait.
func executable() (string, error) { return "/proc/self/exe", nil }
