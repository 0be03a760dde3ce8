package testpg

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// installation is where PostgreSQL's programs are, and whom to run them as.
type installation struct {
	bin string
	// account is nil unless we are root, which PostgreSQL refuses to run as.
	account *syscall.Credential
}

func findInstallation() (installation, error) {
	bin, err := findPrograms()
	if err != nil || os.Geteuid() != 0 {
		return installation{bin: bin}, err
	}
	account, err := unprivilegedAccount()
	return installation{bin: bin, account: account}, err
}

// findPrograms prefers version 15, whose behaviour Lacuna follows.
func findPrograms() (string, error) {
	candidates := []string{"/usr/lib/postgresql/15/bin/initdb", "initdb"}
	others, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is well formed
	for _, candidate := range append(candidates, others...) {
		if path, err := exec.LookPath(candidate); err == nil {
			path, err = filepath.EvalSymlinks(path)
			return filepath.Dir(path), err
		}
	}
	return "", errors.New("this test needs PostgreSQL's server programs: run `sudo apt-get install postgresql-15` " +
		"(on macOS, `brew install postgresql@15`), or put initdb and postgres on PATH")
}

func unprivilegedAccount() (*syscall.Credential, error) {
	account, err := user.Lookup("postgres")
	if err != nil {
		account, err = user.Lookup("nobody")
	}
	if err != nil {
		return nil, fmt.Errorf("PostgreSQL will not run as root; create a user with `useradd postgres`: %w", err)
	}
	uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func (i installation) tempDir() (string, error) {
	dir, err := os.MkdirTemp("", "testpg")
	if err != nil || i.account == nil {
		return dir, err
	}
	return dir, os.Chown(dir, int(i.account.Uid), int(i.account.Gid))
}

func (i installation) command(dir, program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(i.bin, program), args...)
	command.Dir = dir
	command.SysProcAttr = &syscall.SysProcAttr{Credential: i.account}
	stopWithParent(command.SysProcAttr)
	return command
}
