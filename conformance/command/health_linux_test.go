package command

import (
	"net/http"
	"testing"

	"golang.org/x/sys/unix"

	"lacuna/conformance/internal/harness"
)

func TestHealthFailsOnceAWriteHas(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	expectHealth := func(want int) {
		t.Helper()
		response, err := http.Get("http://" + server.HTTPAddress + "/healthz")
		if err != nil {
			t.Fatal(err)
		}
		if err := response.Body.Close(); err != nil || response.StatusCode != want {
			t.Fatalf("got %s, %v; want %d", response.Status, err, want)
		}
	}
	expectHealth(http.StatusOK)

	if err := unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil); err != nil {
		t.Fatal(err)
	}
	if _, err := server.Connect(t).Exec(t.Context(), "CREATE TABLE t (n int)"); err == nil {
		t.Fatal("a write was acknowledged though no file could be written")
	}
	expectHealth(http.StatusServiceUnavailable)

	server.Kill()
	server.Restart()
	expectHealth(http.StatusOK)
}
