package durability

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"lacuna/conformance/internal/harness"
)

const (
	diskFull = "53100"
	ioError  = "58030"
	readOnly = "25006"

	// reserveBytes is the free space that the server keeps for itself.
	reserveBytes = 128 << 20
	// mountPoint names the directory that a test, run again in a mount namespace of its own, may mount on.
	mountPoint = "LACUNA_TEST_MOUNT_POINT"
)

func wantOnly(t *testing.T, work *load, allowed ...string) {
	t.Helper()
	codes := work.wait()
	if len(codes) != writers || !slices.Contains(codes, allowed[0]) ||
		slices.ContainsFunc(codes, func(code string) bool { return !slices.Contains(allowed, code) }) {
		t.Fatalf("the writers ended with %v, want %v", work.failures, allowed)
	}
}

func wantHealth(t *testing.T, server *harness.Server, status int) {
	t.Helper()
	response, err := http.Get("http://" + server.HTTPAddress + "/healthz")
	must(t, err)
	must(t, response.Body.Close())
	if response.StatusCode != status {
		t.Fatalf("/healthz answered %s, want %d", response.Status, status)
	}
}

func TestFailedWriteLosesNothing(t *testing.T) {
	t.Parallel()
	l := newLedger(t, harness.Options{})
	work := l.start(t)
	l.await(t, 10)
	// From now on the system fails any write past this offset of a file, as a bad disk would.
	const limit = 64 << 10
	must(t, unix.Prlimit(l.server.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limit, Max: limit}, nil))
	wantOnly(t, work, ioError, readOnly)
	l.audit(t, 0)
	wantOnly(t, l.start(t), readOnly)
	wantHealth(t, l.server, http.StatusServiceUnavailable)

	l.server.Kill()
	l.server.Restart()
	l.audit(t, 1)
	wantHealth(t, l.server, http.StatusOK)
	l.carryOn(t)
	lacuna(t, 0, "is sound", "check", l.server.DataDir)
}

func TestFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	disk := os.Getenv(mountPoint)
	if disk == "" {
		rerunWithOwnMounts(t)
		return
	}
	must(t, unix.Mount("tmpfs", disk, "tmpfs", 0, "size=160m"))
	l := newLedger(t, harness.Options{DataDir: filepath.Join(disk, "data")})
	l.carryOn(t)
	harness.Exec(t, l.server.Connect(t), "CREATE TABLE spare AS SELECT md5(n::text) FROM generate_series(1, 20000) n")
	ballast := filepath.Join(disk, "ballast")

	// The writers themselves fill the disk, down to the reserve.
	leaveFree(t, ballast, reserveBytes+256<<10)
	wantOnly(t, l.start(t), diskFull)
	l.audit(t, 0)
	harness.Exec(t, l.server.Connect(t), "DELETE FROM spare WHERE md5 < '8'")

	// Something else takes the reserve too, so that sealing meets ENOSPC.
	leaveFree(t, ballast, 0)
	if _, err := l.server.Connect(t).Exec(t.Context(), "CHECKPOINT"); sqlstate(err) != diskFull {
		t.Fatalf("CHECKPOINT on a disk with no space gave %v, want %s", err, diskFull)
	}
	leaveFree(t, ballast, 0)
	lacuna(t, 1, "no space left", "backup", "--data", l.server.DataDir, filepath.Join(disk, "backup"))
	lacuna(t, 0, "^Backed up", "backup", "--data", l.server.DataDir, "elsewhere")
	wantOnly(t, l.start(t), diskFull)
	l.audit(t, 0)
	must(t, os.Remove(ballast))
	l.carryOn(t)

	// It crashes while the disk is full, and starts there again, with no room even to delete
	// the blocks that only a cursor was keeping.
	admin := l.server.Connect(t)
	harness.Exec(t, admin, "CHECKPOINT")
	harness.Exec(t, l.server.Connect(t), "BEGIN; DECLARE held CURSOR FOR SELECT * FROM spare; FETCH held")
	harness.Exec(t, admin, "DROP TABLE spare")
	harness.Exec(t, admin, "CHECKPOINT")
	leaveFree(t, ballast, 0)
	l.server.Kill()
	l.server.Restart()
	l.audit(t, 0)
	must(t, os.Remove(ballast))
	l.carryOn(t)
	lacuna(t, 0, "is sound", "check", l.server.DataDir)
}

// leaveFree grows a file until only so many bytes of its disk are free.
func leaveFree(t *testing.T, path string, free int64) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	var disk unix.Statfs_t
	must(t, unix.Statfs(path, &disk))
	if _, err := file.Write(make([]byte, int64(disk.Bavail)*disk.Bsize-free)); !errors.Is(err, unix.ENOSPC) {
		must(t, err)
	}
	must(t, file.Close())
}

// rerunWithOwnMounts needs root, or else user namespaces. What the test mounts goes when it ends.
func rerunWithOwnMounts(t *testing.T) {
	harness.Binary(t)
	command := harness.Client(t, os.Args[0], "-test.run=^"+t.Name()+"$")
	command.Env = append(command.Env, mountPoint+"="+t.TempDir())
	command.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
	if os.Geteuid() != 0 {
		command.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		command.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		command.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	harness.Run(t, command)
}
