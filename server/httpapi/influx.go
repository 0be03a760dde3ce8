package httpapi

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"lacuna/ingest/intake"
	"lacuna/ingest/points"
	"lacuna/ingest/records"
	"lacuna/internal/sqlerr"
)

// influxVersion is the version of InfluxDB that clients are told of. It has the write routes of both 1 and 2.
const influxVersion = "1.8.0-lacuna"

// handlePing is how InfluxDB's clients find a server.
func handlePing(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("X-Influxdb-Version", influxVersion)
	w.WriteHeader(http.StatusNoContent)
}

func (s *Server) handleInfluxHealth(w http.ResponseWriter, r *http.Request) {
	status, reply := http.StatusOK, map[string]string{"name": "lacuna", "status": "pass", "message": "ready for writes", "version": influxVersion}
	if err := s.health(r.Context()); err != nil {
		status, reply["status"], reply["message"] = http.StatusServiceUnavailable, "fail", err.Error()
	}
	replyJSON(&exchange{w: w}, status, reply)
}

// writeLines stores line protocol. It replies itself unless there are rejects to tell of in InfluxDB's way.
func (x *exchange) writeLines(defaultPrecision string, replyPartial func(intake.Result)) error {
	x.w.Header().Set("X-Influxdb-Version", influxVersion)
	p := x.parameters()
	wantsCounts := p.unread.Get("on_error") == "ignore"
	options, precision := x.pointOptions(p), cmp.Or(p.text("precision"), defaultPrecision)
	options.IgnoreErrors = choose(p, "accept_partial", options.IgnoreErrors, map[string]bool{"true": options.IgnoreErrors, "false": false})
	unit, err := points.ParsePrecision(precision)
	if err := cmp.Or(p.err, err); err != nil {
		return err
	}
	_, attributes, _ := mime.ParseMediaType(x.r.Header.Get("Content-Type"))
	text, err := records.Decode(x.content, cmp.Or(p.text("encoding"), attributes["charset"]))
	if err != nil {
		return err
	}
	result, err := x.writePoints(options, func(batch *points.Batch) error { return batch.ReadLines(text, unit, time.Now()) })
	explain := func(cause *sqlerr.Error) {
		switch cause.Code {
		case sqlerr.DatetimeFieldOverflow:
			cause.Hint = "Timestamps were read with precision=" + precision + "."
		case sqlerr.CharacterNotInRepertoire:
			cause.Hint = "Name any other encoding with --encoding."
		}
	}
	if err != nil {
		failure := sqlerr.From(err)
		explain(failure)
		return failure
	}
	for _, reject := range result.Rejects {
		explain(reject.Cause)
	}
	switch {
	case result.Rejected == 0:
		x.w.WriteHeader(http.StatusNoContent)
	case wantsCounts:
		x.replyCounts(result)
	default:
		replyPartial(result)
	}
	return nil
}

// partialStatus is that of a write with rejects. It is 403 if nothing was stored for want of a role.
func partialStatus(result intake.Result) int {
	if result.Stored+result.Repeated+result.Ignored+result.Replaced == 0 && result.Rejects[0].Cause.Code == sqlerr.InsufficientPrivilege {
		return http.StatusForbidden
	}
	return http.StatusBadRequest
}

// partialWrite has the words by which InfluxDB's clients know that the good points were stored.
func (x *exchange) partialWrite(result intake.Result) string {
	return fmt.Sprintf("partial write: %s dropped=%d", x.causes(result, "line"), result.Rejected)
}

func (x *exchange) writeInflux1() error {
	return x.writeLines("ns", func(result intake.Result) { x.failInflux1(partialStatus(result), x.partialWrite(result)) })
}

func (x *exchange) writeInflux2() error {
	return x.writeLines("ns", func(result intake.Result) { x.failInflux2(partialStatus(result), x.partialWrite(result)) })
}

func (x *exchange) writeInflux3() error {
	type badLine struct {
		Text    string `json:"original_line"`
		Number  int64  `json:"line_number"`
		Message string `json:"error_message"`
	}
	return x.writeLines("auto", func(result intake.Result) {
		reply := struct {
			Error string    `json:"error"`
			Data  []badLine `json:"data"`
		}{Error: "partial write of line protocol occurred"}
		for _, reject := range result.Rejects {
			reply.Data = append(reply.Data, badLine{reject.Payload[:min(len(reject.Payload), maxQuotedBytes)], reject.Line, x.problem(reject.Cause).sentence()})
		}
		replyJSON(x, partialStatus(result), reply)
	})
}

var influxCodes = map[int]string{
	http.StatusUnauthorized: "unauthorized", http.StatusForbidden: "forbidden", http.StatusNotFound: "not found",
	http.StatusConflict: "conflict", http.StatusRequestEntityTooLarge: "request too large",
	http.StatusUnsupportedMediaType: "unsupported media type",
	http.StatusInternalServerError:  "internal error", http.StatusServiceUnavailable: "unavailable",
}

func (x *exchange) failInflux1(status int, message string) {
	replyJSON(x, status, map[string]string{"error": message})
}

func (x *exchange) failInflux2(status int, message string) {
	replyJSON(x, status, map[string]string{"code": cmp.Or(influxCodes[status], "invalid"), "message": message})
}

// formStart is how a form begins and SQL cannot. curl calls both a form.
var formStart = regexp.MustCompile(`\A\w+=`)

// influxQL returns the statement of a request to /query from one of InfluxDB's clients.
func (x *exchange) influxQL() (statement string, found bool) {
	values := x.r.URL.Query()
	if !values.Has("q") && formStart.Match(x.content) {
		values, _ = url.ParseQuery(string(x.content)) // what cannot be read has no q
	}
	return values.Get("q"), values.Has("q")
}

// createDatabase is InfluxQL's CREATE DATABASE, with no clause that would have us do something.
var createDatabase = regexp.MustCompile(`(?i)\A\s*CREATE\s+DATABASE\s+(\w+|"(\\.|[^"\\])+")(\s+WITH\s+NAME\s+(\w+|"(\\.|[^"\\])+"))?[\s;]*\z`)

// answerInfluxQL agrees to CREATE DATABASE, since a database needs nothing before its first point.
func (x *exchange) answerInfluxQL(statement string) {
	if createDatabase.MatchString(statement) {
		replyJSON(x, http.StatusOK, map[string][]map[string]int{"results": {{"statement_id": 0}}})
		return
	}
	x.failInflux1(http.StatusBadRequest, "InfluxQL is not supported, but for a plain CREATE DATABASE. To query, send SQL as the body.")
}
