package httpapi

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"lacuna/ingest/intake"
	"lacuna/ingest/points"
	"lacuna/internal/memory"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

const (
	// batchBodies is the most memory that a request's points may take, in bodies of the largest size.
	batchBodies = 16
	// maxQuotedCauses bounds the rejects that a line of text spells out.
	maxQuotedCauses = 10
)

// pointOptions passes over parameters that it does not know, since clients add their own.
func (x *exchange) pointOptions(p *parameters) points.Options {
	options := points.Options{Period: p.text("period"), Careful: p.unread.Get("on_conflict") == ""}
	options.LoadOptions = p.load(sqlplan.LoadOptions{OnConflict: sqlplan.ConflictMerge, IgnoreErrors: true})
	if period, err := types.ParseDuration(options.Period); options.Period != "" && (err != nil || period.Sign() <= 0) {
		p.refuse("period", options.Period, "a duration such as 10s")
	}
	// To InfluxDB each retention policy is a store of its own, and a bucket is DATABASE/POLICY.
	database, policy, _ := strings.Cut(cmp.Or(p.text("db"), p.text("bucket")), "/")
	if options.Database, policy = database, cmp.Or(policy, p.text("rp")); policy != "" && policy != "autogen" && policy != "default" {
		options.Database += "/" + policy
	}
	return options
}

// writePoints stores the points that read adds to a batch, and keeps the rejects.
func (x *exchange) writePoints(options points.Options, read func(*points.Batch) error) (result intake.Result, err error) {
	// Asking for a retry would be no use to a request that would not fit if it were alone.
	room := x.server.Engine.Memory().Limit(memory.Writes) - 2*x.server.maxBody - 2*requestBytes
	batch := points.NewBatch(x.source(), min(batchBodies*x.server.maxBody, room))
	defer batch.Release()
	batch.Hold = x.share.hold
	if err = read(batch); err == nil {
		x.session.CaughtUp() // by admit
		result, err = x.server.points.Write(x.r.Context(), x.session, batch, options)
	}
	if err != nil {
		return result, err
	}
	x.w.Header().Set("Lacuna-Counts", fmt.Sprintf("stored=%d, repeated=%d, ignored=%d, replaced=%d", result.Stored, result.Repeated, result.Ignored, result.Replaced))
	if result.Rejected > 0 {
		x.log(result.Rejects[0].Cause)
	}
	return result, x.tally.Settle(x.r.Context(), result)
}

// causes spells out the first rejects. Unit is what their lines count.
func (x *exchange) causes(result intake.Result, unit string) string {
	var causes []string
	for _, reject := range result.Rejects[:min(len(result.Rejects), maxQuotedCauses)] {
		p := x.problem(reject.Cause)
		p.Where = unit + strings.TrimPrefix(reject.Place(), "line")
		causes = append(causes, p.sentence())
	}
	return strings.Join(causes, "; ")
}

// forSenders adapts a route's failures to senders that drop a batch after any 4xx, even 429.
// Overload is 503 to them, and a request that is refused for good goes to lacuna.rejects.
func forSenders(fail func(x *exchange, status int, message string)) func(*exchange, error) {
	return func(x *exchange, err error) {
		status := statusOf(err)
		if status == http.StatusTooManyRequests {
			status = http.StatusServiceUnavailable
		} else if x.tally != nil && status < http.StatusInternalServerError && status != http.StatusForbidden {
			var refused intake.Result
			refused.Reject(intake.Reject{Reject: sqlplan.Reject{Cause: sqlerr.From(err)}, Source: x.source(), Payload: string(x.content)})
			refused.Rejected = 0 // it is counted as a refusal, and how many readings it had is not known
			if unkept := x.tally.Settle(x.r.Context(), refused); unkept != nil {
				err, status = unkept, http.StatusServiceUnavailable
			}
		}
		fail(x, status, x.problem(err).sentence())
	}
}

// remoteWrite serves Prometheus's POST /api/v1/write. A sender never repeats a
// request that had an invalid sample, so the valid ones are stored.
func (x *exchange) remoteWrite() error {
	const version1, version2 = "prometheus.WriteRequest", "io.prometheus.write.v2.Request"
	_, attributes, _ := mime.ParseMediaType(x.r.Header.Get("Content-Type"))
	read := map[string]func(*points.Batch, []byte) error{
		version1: (*points.Batch).ReadRemoteWrite1, version2: (*points.Batch).ReadRemoteWrite2,
	}[cmp.Or(attributes["proto"], version1)]
	if read == nil {
		return sqlerr.New(sqlerr.FeatureNotSupported, "%w: %s", errMediaType, attributes["proto"]).WithHint("Set protobuf_message to %s or %s.", version1, version2)
	}
	p := x.parameters()
	options := x.pointOptions(p)
	if p.err != nil {
		return p.err
	}
	result, err := x.writePoints(options, func(batch *points.Batch) error { return read(batch, x.content) })
	if err != nil {
		return err
	}
	// Without these a sender of 2.0 takes a success for that of a receiver which understood nothing.
	x.w.Header().Set("X-Prometheus-Remote-Write-Samples-Written", strconv.FormatInt(result.Stored+result.Repeated+result.Ignored+result.Replaced, 10))
	x.w.Header().Set("X-Prometheus-Remote-Write-Histograms-Written", "0")
	x.w.Header().Set("X-Prometheus-Remote-Write-Exemplars-Written", "0")
	if result.Rejected == 0 {
		x.w.WriteHeader(http.StatusNoContent)
	} else {
		x.failRemoteWrite(http.StatusBadRequest, fmt.Sprintf("samples rejected: %d; the others were stored. %s", result.Rejected, x.causes(result, "series")))
	}
	return nil
}

func (x *exchange) failRemoteWrite(status int, message string) {
	x.writeHeader(status, "text/plain; charset=utf-8")
	fmt.Fprintln(x.w, message)
}

const protobufType = "application/x-protobuf"

func (x *exchange) mediaType() string {
	mediaType, _, _ := mime.ParseMediaType(x.r.Header.Get("Content-Type"))
	return mediaType
}

// writeOTLP serves OpenTelemetry's POST /v1/metrics, whose reply is an ExportMetricsServiceResponse in the form of the request.
func (x *exchange) writeOTLP() error {
	isJSON := x.mediaType() == "application/json"
	if !isJSON && x.mediaType() != protobufType {
		return sqlerr.New(sqlerr.FeatureNotSupported, "%w: %q", errMediaType, x.mediaType()).WithHint("OTLP is %s or application/json.", protobufType)
	}
	p := x.parameters()
	options := x.pointOptions(p)
	if p.err != nil {
		return p.err
	}
	result, err := x.writePoints(options, func(batch *points.Batch) error { return batch.ReadOTLP(x.content, isJSON) })
	if err != nil {
		return err
	}
	inJSON, inProtobuf := map[string]map[string]string{}, []byte{}
	if result.Rejected > 0 {
		const partialSuccess = 1
		causes := x.causes(result, "data point")
		inJSON["partialSuccess"] = map[string]string{"rejectedDataPoints": strconv.FormatInt(result.Rejected, 10), "errorMessage": causes}
		inProtobuf = protowire.AppendBytes(protowire.AppendTag(nil, partialSuccess, protowire.BytesType), numberAndText(result.Rejected, causes))
	}
	if isJSON {
		replyJSON(x, http.StatusOK, inJSON)
	} else {
		x.replyProtobuf(http.StatusOK, inProtobuf)
	}
	return nil
}

// failOTLP replies with a google.rpc.Status, whose code OTLP does not use.
func (x *exchange) failOTLP(status int, message string) {
	const unknown = 2
	if x.mediaType() == protobufType {
		x.replyProtobuf(status, numberAndText(unknown, message))
	} else {
		replyJSON(x, status, map[string]string{"message": message})
	}
}

// numberAndText encodes the shape that ExportMetricsPartialSuccess and Status share.
func numberAndText(number int64, text string) []byte {
	message := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(number))
	return protowire.AppendString(protowire.AppendTag(message, 2, protowire.BytesType), strings.ToValidUTF8(text, "\uFFFD"))
}

func (x *exchange) replyProtobuf(status int, message []byte) {
	x.writeHeader(status, protobufType)
	_, _ = x.w.Write(message) // a client that has gone cannot be told
}
