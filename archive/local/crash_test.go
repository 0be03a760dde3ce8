package local

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

var killRounds = flag.Int("kill-rounds", 6, "how many times TestKill kills a writer")

// A child process writes to the directory that this variable names.
const (
	childDirectory = "LACUNA_TEST_WRITER"
	childFileLimit = "LACUNA_TEST_FILE_LIMIT"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(childDirectory); dir != "" {
		fmt.Println(writeUntilFailure(dir))
		return
	}
	m.Run()
}

// writeUntilFailure prints each total once it is acknowledged, while sealing and
// retention go on. It returns the codes of the failed write, the next write and a read.
func writeUntilFailure(dir string) string {
	var clock atomic.Int64
	a, err := Open(dir, Options{HeadBytes: 48 << 10, Now: func() time.Time { return time.Unix(clock.Load(), 0) }})
	if err != nil {
		return err.Error()
	}
	if limit, _ := strconv.ParseUint(os.Getenv(childFileLimit), 10, 64); limit > 0 {
		err = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: limit})
	} else {
		go func() {
			for a.Maintain(ctx) == nil {
				time.Sleep(5 * time.Millisecond)
			}
		}()
	}
	l := ledgerOf(a)
	total, auditErr := l.audit(a)
	for err == nil && auditErr == nil {
		clock.Store(total)
		if total, err = l.post(a, total); err == nil {
			fmt.Println(total)
		}
	}
	_, nextErr := l.post(a, total+1)
	_, auditErr = l.audit(a)
	return fmt.Sprint(sqlerr.From(err).Code, " ", sqlerr.From(nextErr).Code, " ", auditErr)
}

// runWriter runs a child, which it kills after some commits unless that is 0. It then
// checks that the archive holds what was acknowledged, and returns the child's last words.
func runWriter(f *fixture, commits int, pause time.Duration, environment ...string) (last string) {
	f.must(f.Close())
	child := exec.Command(os.Args[0])
	child.Env, child.Stderr = append(os.Environ(), append(environment, childDirectory+"="+f.dir)...), os.Stderr
	output, err := child.StdoutPipe()
	f.must(err)
	f.must(child.Start())
	var acknowledged int64
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if last = lines.Text(); !strings.Contains(last, " ") {
			acknowledged, _ = strconv.ParseInt(last, 10, 64)
		}
		if commits--; commits == 0 {
			time.Sleep(pause)
			f.must(child.Process.Kill())
		}
	}
	_ = child.Wait() // being killed is an error
	f.wantSound()
	f.open()
	total, err := ledgerOf(f.Archive).audit(f.Archive)
	f.must(err)
	if acknowledged == 0 || total < acknowledged || total > acknowledged+1 {
		f.Fatalf("%d transactions were acknowledged and %d are stored; the writer said %q", acknowledged, total, last)
	}
	return last
}

func TestKill(t *testing.T) {
	f := newFixture(t, Options{})
	f.alter(newLedger(f).stream, func(r *catalog.Relation) { r.Stream.Retention = 100 * time.Second })
	random := rand.New(rand.NewPCG(*crashSeed, 3))
	for range *killRounds {
		if last := runWriter(f, 1+random.IntN(40), time.Duration(random.IntN(3000))*time.Microsecond); strings.Contains(last, " ") {
			t.Fatalf("the writer failed before it was killed: %s", last)
		}
	}
	total, err := ledgerOf(f.Archive).audit(f.Archive)
	f.must(err)
	t.Logf("%d kills lost none of %d transactions", *killRounds, total)
}

func TestFailedWriteMakesTheArchiveReadOnly(t *testing.T) {
	f := newFixture(t, Options{})
	l := newLedger(f)
	f.want(runWriter(f, 0, 0, childFileLimit+"=400000"), "58030 25006 <nil>")
	_, err := l.post(f.Archive, -1)
	f.must(err)
}
