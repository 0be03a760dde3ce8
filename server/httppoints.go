package server

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"strings"
	"time"

	"lacuna/ingest/points"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

// influxVersion is the version of InfluxDB whose write routes these are: it has both.
const influxVersion = "1.8.0-lacuna"

// handlePing is how InfluxDB's clients find a server.
func handlePing(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("X-Influxdb-Version", influxVersion)
	w.WriteHeader(http.StatusNoContent)
}

// pointOptions passes over parameters that it does not know, since clients add their own.
func (x *exchange) pointOptions(p *parameters, ignoreErrors bool) points.Options {
	options := points.Options{Period: p.text("period")}
	options.LoadOptions = p.load(sqlplan.LoadOptions{OnConflict: sqlplan.ConflictMerge, IgnoreErrors: ignoreErrors})
	if period, err := types.ParseDuration(options.Period); options.Period != "" && (err != nil || period.Sign() <= 0) {
		p.refuse("period", options.Period, "a duration such as 10s")
	}
	options.Schema = "public"
	if database := cmp.Or(p.text("db"), p.text("bucket")); x.session.HasSchema(database) {
		options.Schema = database
	}
	return options
}

// writeLines serves InfluxDB's POST /write and /api/v2/write.
func (x *exchange) writeLines() error {
	x.w.Header().Set("X-Influxdb-Version", influxVersion)
	p := x.parameters()
	options := x.pointOptions(p, false)
	unit, err := points.ParsePrecision(p.text("precision"))
	if err := cmp.Or(p.err, err); err != nil {
		return err
	}
	body, err := x.body()
	if err != nil {
		return err
	}
	counts, err := x.server.data.points.Write(x.r.Context(), x.session, points.ReadLines(body, unit, time.Now()), options)
	if sqlerr.Is(err, sqlerr.DatetimeFieldOverflow) {
		return sqlerr.From(err).WithHint("Timestamps were read in units of %v; the parameter precision sets that.", unit)
	} else if err != nil {
		return err
	}
	x.server.data.lines.Count(counts)
	if counts.Rejected > 0 {
		x.replyCounts(counts, nil)
	} else {
		x.replyStored(counts)
	}
	return nil
}

// replyStored puts the counts in a header, since these protocols' clients want no body.
func (x *exchange) replyStored(counts sqlplan.Counts) {
	x.w.Header().Set("Lacuna-Counts", fmt.Sprintf("stored=%d, repeated=%d, ignored=%d, replaced=%d", counts.Stored, counts.Repeated, counts.Ignored, counts.Replaced))
	x.w.WriteHeader(http.StatusNoContent)
}

var influxCodes = map[int]string{
	http.StatusUnauthorized: "unauthorized", http.StatusForbidden: "forbidden", http.StatusNotFound: "not found",
	http.StatusConflict: "conflict", http.StatusRequestEntityTooLarge: "request too large",
	http.StatusUnsupportedMediaType: "unsupported media type", http.StatusTooManyRequests: "too many requests",
	http.StatusInternalServerError: "internal error", http.StatusServiceUnavailable: "unavailable",
}

func (x *exchange) failInflux1(err error) {
	replyJSON(x, statusOf(err), map[string]string{"error": x.problem(err).sentence()})
}

func (x *exchange) failInflux2(err error) {
	status := statusOf(err)
	replyJSON(x, status, map[string]string{"code": cmp.Or(influxCodes[status], "invalid"), "message": x.problem(err).sentence()})
}

// remoteWrite serves Prometheus's POST /api/v1/write. A sender never repeats a
// request that had an invalid sample, so the valid ones are stored.
func (x *exchange) remoteWrite() error {
	const version1 = "prometheus.WriteRequest"
	if _, attributes, _ := mime.ParseMediaType(x.r.Header.Get("Content-Type")); cmp.Or(attributes["proto"], version1) != version1 {
		return sqlerr.New(sqlerr.FeatureNotSupported, "%w: %s", errMediaType, attributes["proto"]).WithHint("Set protobuf_message to %s.", version1)
	}
	p := x.parameters()
	options := x.pointOptions(p, true)
	if p.err != nil {
		return p.err
	}
	body, err := x.snappyBody()
	if err != nil {
		return err
	}
	batch, err := points.ReadRemoteWrite(body)
	if err != nil {
		return err
	}
	counts, err := x.server.data.points.Write(x.r.Context(), x.session, batch, options)
	if err != nil {
		return err
	}
	x.server.data.remoteWrite.Count(counts)
	if counts.Rejected == 0 {
		x.replyStored(counts)
		return nil
	}
	first := x.problem(counts.Rejects[0].Cause)
	first.Where = "series" + strings.TrimPrefix(counts.Rejects[0].Place(), "line")
	x.replyText(http.StatusBadRequest, fmt.Sprintf("samples rejected: %d; the others were stored. %s", counts.Rejected, first.sentence()))
	return nil
}

func (x *exchange) failRemoteWrite(err error) {
	status := statusOf(err)
	if status == http.StatusTooManyRequests {
		status = http.StatusServiceUnavailable // a sender must try again after 5xx, and may drop its samples after 429
	}
	x.replyText(status, x.problem(err).sentence())
}

func (x *exchange) replyText(status int, text string) {
	x.writeHeader(status, "text/plain; charset=utf-8")
	fmt.Fprintln(x.w, text)
}
