package job

import (
	"context"
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Assist reports false: on Windows a job object does the guard's work.
func Assist() bool { return false }

// Run runs the job in a job object, which is ended on a loss, when the program
// exits, and when this process does. ctx can only prevent the start: the console
// itself gives Ctrl-C to the program.
func (j Job) Run(ctx context.Context) (Result, error) {
	object, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return Result{}, err
	}
	defer windows.CloseHandle(object)
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(object, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err = errors.Join(err, ctx.Err(), context.Cause(j.Lease.Context())); err != nil {
		return Result{}, err
	}

	cmd := j.Command
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return Result{}, StartError{err}
	}
	var assignErr error
	err = cmd.Process.WithHandle(func(process uintptr) {
		assignErr = windows.AssignProcessToJobObject(object, windows.Handle(process))
	})
	if err = errors.Join(err, assignErr); err != nil {
		return Result{}, errors.Join(err, cmd.Process.Kill())
	}
	spare := context.AfterFunc(j.Lease.Context(), func() { _ = windows.TerminateJobObject(object, 1) })
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return Result{}, err
	}
	code := cmd.ProcessState.ExitCode()
	return Result{Code: code, Finished: spare() && (ctx.Err() == nil || code == 0)}, nil
}
