//go:build unix && !linux

package job

import "os"

func adoptOrphans() {}

func executable() (string, error) { return os.Executable() }
