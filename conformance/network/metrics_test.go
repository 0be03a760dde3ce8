package network

import (
	"math"
	"net/http"
	"strings"
	"testing"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/metrics/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"lacuna/conformance/internal/harness"
)

// These encode one field of a protobuf message.

func bytesField(number protowire.Number, parts ...string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), strings.Join(parts, "")))
}

func varintField(number protowire.Number, value uint64) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), value))
}

func fixed64Field(number protowire.Number, bits uint64) string {
	return string(protowire.AppendFixed64(protowire.AppendTag(nil, number, protowire.Fixed64Type), bits))
}

func TestRemoteWrite2(t *testing.T) {
	t.Parallel()
	const noon, version2 = 1714564800000, "application/x-protobuf;proto=io.prometheus.write.v2.Request"
	server := harness.Start(t, harness.Options{})
	var symbols string
	for _, symbol := range []string{"", "__name__", "m", "room", "cellar"} {
		symbols += bytesField(4, symbol)
	}
	sample := func(bits, millis uint64) string { return bytesField(2, fixed64Field(1, bits), varintField(2, millis)) }
	labels, one := bytesField(1, "\x01\x02\x03\x04"), math.Float64bits(1)
	for _, c := range []struct {
		body, contentType string
		status            int
		written, reply    string
	}{
		{symbols + bytesField(5, labels, sample(one, noon), sample(0x7ff0000000000002, noon+1000)), version2, 204, "2", ""},
		// Symbols may come last, and references unpacked.
		{bytesField(5, varintField(1, 1), varintField(1, 2), sample(one, noon)) + symbols, version2, 204, "1", ""},
		{symbols + bytesField(5, labels, sample(one, noon), sample(one, 5), bytesField(3, "")) + bytesField(5, bytesField(1, "\x01\x09"), sample(one, noon)),
			version2, 400, "1", "samples rejected: 3"},
		{symbols + bytesField(5, labels, sample(one, noon)), "application/x-protobuf", 400, "", "remote write 2.0"},
		{bytesField(1, ""), version2, 400, "", "remote write 1.0"},
	} {
		reply, text := post(t, server, "/api/v1/write", compressed(c.body), "Content-Encoding", "snappy", "Content-Type", c.contentType)
		if written := reply.Header.Get("X-Prometheus-Remote-Write-Samples-Written"); reply.StatusCode != c.status || written != c.written || !strings.Contains(text, c.reply) {
			t.Errorf("%q: got %d with %q written, %q", c.body, reply.StatusCode, written, text)
		}
	}
	conn := server.Connect(t)
	harness.Expect(t, conn, "SELECT room, value FROM m ORDER BY time, room", "|1\ncellar|1\ncellar|NULL")
	harness.Expect(t, conn, "SELECT payload FROM lacuna.rejects WHERE code = '22008'", "m,room=cellar value=1 5000000")
}

const otlpRequest = `{"resourceMetrics": [{
	"resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "pump"}}, {"key": "unit", "value": {"intValue": "7"}}]},
	"scopeMetrics": [{"scope": {"name": "meter"}, "metrics": [
		{"name": "water.level", "gauge": {"dataPoints": [
			{"timeUnixNano": "1714564800000000123", "asDouble": 1.5, "attributes": [{"key": "unit", "value": {"arrayValue": {"values": [{"boolValue": true}]}}}]},
			{"timeUnixNano": "1714564800000000000", "asInt": "0"},
			{"timeUnixNano": "1714564810000000000", "flags": 1},
			{"timeUnixNano": "1714564820000000000"}]}},
		{"name": "starts", "sum": {"aggregationTemporality": 1, "dataPoints": [{"timeUnixNano": "1714564800000000000", "asInt": "2"}]}},
		{"name": "litres", "sum": {"aggregationTemporality": 2, "dataPoints": [{"timeUnixNano": "1714564800000000000", "asInt": "9007199254740993"}]}},
		{"name": "latency", "histogram": {"dataPoints": [{"timeUnixNano": "1714564800000000000", "count": "3"}]}}]}]}]}`

func TestOTLPInJSONAndProtobuf(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	var request collector.ExportMetricsServiceRequest
	if err := protojson.Unmarshal([]byte(otlpRequest), &request); err != nil {
		t.Fatal(err)
	}
	binary, err := proto.Marshal(&request)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		body, contentType string
		unmarshal         func([]byte, proto.Message) error
	}{{otlpRequest, "application/json", protojson.Unmarshal}, {string(binary), "application/x-protobuf", proto.Unmarshal}} {
		reply, text := post(t, server, "/v1/metrics", c.body, "Content-Type", c.contentType)
		var response collector.ExportMetricsServiceResponse
		if err := c.unmarshal([]byte(text), &response); err != nil || reply.StatusCode != http.StatusOK || reply.Header.Get("Content-Type") != c.contentType ||
			response.GetPartialSuccess().GetRejectedDataPoints() != 2 {
			t.Errorf("%s: %s %q (%v)", c.contentType, reply.Status, text, err)
		}
		if reply, text = post(t, server, "/v1/metrics", c.body[:40], "Content-Type", c.contentType); reply.StatusCode != http.StatusBadRequest {
			t.Errorf("%s, cut short: %s %q", c.contentType, reply.Status, text)
		}
	}
	conn := server.Connect(t)
	harness.Expect(t, conn, `SELECT "service.name", "otel.scope.name", unit, "resource.unit", value FROM "water.level" ORDER BY time, value`,
		"pump|meter|7||0\npump|meter|[true]|7|1.5\npump|meter|7||NULL")
	harness.Expect(t, conn, "SELECT delta, value FROM starts, litres", "2|9007199254740993")
	harness.Expect(t, conn, "SELECT stream, code, count(*) FROM lacuna.rejects GROUP BY 1, 2 ORDER BY 1", "latency|0A000|2\nwater.level|22P04|2\nNULL|22P04|2")
}
