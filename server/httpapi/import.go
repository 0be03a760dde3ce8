package httpapi

import (
	"bytes"
	"context"
	"flag"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"lacuna/ingest/importer"
	"lacuna/internal/sqlerr"
	"lacuna/server/pgwire"
	"lacuna/sqlplan"
)

type importReply struct {
	// Report and Notes are what lacuna import prints on standard output and on standard error.
	Report string `json:"report"`
	Notes  string `json:"notes"`
	Stream string `json:"stream"`
}

// importFile serves POST /import/{file}: lacuna import, with its flags as parameters. The importer's memory
// is outside the budget, so it is for admins, and takes one file at a time.
func (x *exchange) importFile() error {
	if err := x.session.CheckRole(sqlplan.RoleAdmin); err != nil {
		return err
	}
	var report, notes strings.Builder
	options := importer.Options{Path: x.r.PathValue("file"), Out: &report, Log: &notes}
	if err := x.parameters().setFlags(options.DefineFlags); err != nil {
		return err
	}
	select {
	case x.server.importing <- struct{}{}:
		defer func() { <-x.server.importing }()
	case <-x.r.Context().Done():
		return context.Cause(x.r.Context())
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	stream, err := importer.Upload(x.r.Context(), options, bytes.NewReader(x.content), func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		address, _ := netip.ParseAddrPort(x.r.RemoteAddr) // net/http wrote it
		serving.Go(func() { pgwire.ServeAdmitted(x.r.Context(), x.server.Port, server, requestLogin(x.r).user, address) })
		return client, nil
	})
	if err == nil {
		replyJSON(x, http.StatusOK, importReply{report.String(), notes.String(), stream})
	}
	return err
}

// setFlags reads every parameter as the flag of its name.
func (p *parameters) setFlags(define func(*flag.FlagSet)) error {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	define(flags)
	for _, name := range slices.Sorted(maps.Keys(p.unread)) {
		for _, value := range p.all(name) {
			if err := flags.Set(name, value); err != nil {
				return sqlerr.New(sqlerr.InvalidParameterValue, "invalid option --%s %s: %w", name, value, err)
			}
		}
	}
	return p.finish()
}

// failImport leaves the flags in an error's advice as they are.
func (x *exchange) failImport(err error) {
	e := sqlerr.From(err)
	replyJSON(x, statusOf(err), map[string]problem{"error": {Code: e.Code, Message: e.Message, Detail: e.Detail, Hint: e.Hint, Where: e.Where}})
}
