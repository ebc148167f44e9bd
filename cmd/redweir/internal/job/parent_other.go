//go:build unix && !linux

package job

import (
	"os"
	"syscall"
)

func bindToParent(*syscall.SysProcAttr) {}

func executable() (string, error) { return os.Executable() }
