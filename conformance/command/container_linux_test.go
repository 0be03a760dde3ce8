package command

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"lacuna/conformance/internal/harness"
)

// TestBinaryRunsInAnEmptyRoot stands in for the Dockerfile's image, and needs no Docker:
// the same files, user and variable, under chroot.
func TestBinaryRunsInAnEmptyRoot(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dockerfile, err := os.ReadFile(filepath.Join(harness.Root(), "Dockerfile"))
	must(err)
	instruction := func(pattern string) string {
		match := regexp.MustCompile("(?m)^" + pattern).FindSubmatch(dockerfile)
		if match == nil {
			t.Fatalf("the Dockerfile has no line like %s", pattern)
		}
		return string(match[1])
	}
	user, err := strconv.Atoi(instruction(`USER ([1-9]\d*):`))
	must(err)
	entrypoint, volume, variable := instruction(`ENTRYPOINT \["(.*)"\]`), instruction(`VOLUME (.*)`), instruction(`ENV (.*)`)

	root := t.TempDir()
	must(os.Chmod(root, 0o755))
	binary, err := os.ReadFile(harness.Binary(t))
	must(err)
	// While a child that another test forks holds the file open for writing, it can't be run.
	syscall.ForkLock.RLock()
	err = os.WriteFile(root+entrypoint, binary, 0o755)
	syscall.ForkLock.RUnlock()
	must(err)
	for _, dir := range []string{volume, "/tmp"} {
		must(os.Mkdir(root+dir, 0o755))
		if os.Geteuid() == 0 {
			must(os.Chown(root+dir, user, user))
		}
	}

	server := harness.Start(t, harness.Options{Adjust: func(command *exec.Cmd) {
		without("--data")(command)
		command.Path, command.Dir, command.Env = entrypoint, "/", []string{variable}
		confine(command.SysProcAttr, root, user)
	}})
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
	must(err)
	if !regexp.MustCompile(`(?m)^Uid:\s+[1-9]`).Match(status) {
		t.Errorf("the server runs as root:\n%s", status)
	}
	harness.Exec(t, server.Connect(t), "CREATE STREAM s (ts timestamptz PRIMARY KEY, v int); INSERT INTO s VALUES ('2024-01-01 00:00Z', 7)")
	server.Restart()
	harness.Expect(t, server.Connect(t), "SET timezone = 'Australia/Sydney'; SELECT * FROM s", "2024-01-01 11:00:00+11|7")
}

// confine needs root, or else a user namespace, in which the test's own user takes the given id.
func confine(process *syscall.SysProcAttr, root string, user int) {
	process.Chroot = root
	if os.Geteuid() == 0 {
		process.Credential = &syscall.Credential{Uid: uint32(user), Gid: uint32(user)}
		return
	}
	process.Cloneflags = syscall.CLONE_NEWUSER
	process.UidMappings = []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Geteuid(), Size: 1}}
	process.GidMappings = []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getegid(), Size: 1}}
}
