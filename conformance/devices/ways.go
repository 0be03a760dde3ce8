package devices

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/snappy"

	"lacuna/conformance/internal/dice"
	"lacuna/conformance/internal/harness"
)

// way is how a world's readings get in.
type way uint8

const (
	byInsert way = iota
	byCopy
	byLineProtocol
	byRemoteWrite
	byHTTP
	byImport
)

var wayNames = []string{"INSERT", "COPY", "line protocol", "remote write", "HTTP", "import"}

func chooseWay(d *dice.Dice, w *world) way {
	chosen := way(d.Weighted(30, 15, 25, 15, 11, 4))
	if w.localColumn && chosen > byCopy || chosen == byRemoteWrite && (w.counted || w.measure.sentinels) {
		chosen = byCopy
	}
	w.has("by "+wayNames[chosen], true)
	return chosen
}

// createdByWay reports whether the stream is left to be made by its first readings.
func (w *world) createdByWay() bool {
	if w.way == byImport {
		return w.bare
	}
	return (w.way == byLineProtocol || w.way == byRemoteWrite) && len(w.options()) == 0 && !w.measure.ranged && (!w.scheduled || w.family == periodic)
}

// garble is what a device sends when it has no value.
type garble struct {
	value   string
	quality int
}

// none is for a device that has nothing of the kind that it could send.
var none = garble{quality: -1}

func chooseGarble(d *dice.Dice, w *world) garble {
	g := dice.Pick(d, garble{}, garble{value: "NaN"}, garble{value: "-999"}, garble{value: "0.25", quality: 1})
	sentinel := g.value == "-999" || g.quality != 0
	if sentinel && !w.measure.sentinels || g.value == "NaN" && w.measure.ranged {
		g, sentinel = garble{}, false
	}
	// Line protocol has neither NULL nor NaN, and an import that makes the stream needs a number to go by.
	if !sentinel && (w.way == byLineProtocol || w.way == byImport && w.bare) {
		return none
	}
	return g
}

func (w *world) columns() []string {
	columns := []string{"dev", "time", "value"}
	if w.counted {
		columns = append(columns, "n")
	}
	if w.measure.sentinels {
		columns = append(columns, "quality")
	}
	return columns
}

// fields has a reading's values for the columns, given the text of the first three.
func (w *world) fields(s sent, first ...string) []string {
	if w.counted {
		first = append(first, strconv.Itoa(s.number))
	}
	if w.measure.sentinels {
		first = append(first, strconv.Itoa(s.quality))
	}
	return first
}

func (w *world) insert(batch []sent) string {
	var text strings.Builder
	text.WriteString("INSERT INTO s (" + strings.Join(w.columns(), ", ") + ") VALUES")
	for i, s := range batch {
		if i > 0 {
			text.WriteString(",")
		}
		if i%3 == 0 {
			text.WriteString("\n ")
		}
		value := strings.Replace(cmp.Or(s.value, "NULL"), "NaN", "'NaN'", 1)
		text.WriteString(" (" + strings.Join(w.fields(s, "'"+s.dev+"'", w.columnTime(s.at), value), ", ") + ")")
	}
	return text.String()
}

func (w *world) csv(batch []sent) string {
	lines := []string{strings.Join(w.columns(), ",")}
	for _, s := range batch {
		lines = append(lines, strings.Join(w.fields(s, s.dev, w.stamp(s.at), s.value), ","))
	}
	return strings.Join(lines, "\n") + "\n"
}

func (w *world) copyIn(batch []sent) string {
	options := "FORMAT csv, HEADER"
	if rejects(batch) {
		options += ", ON_ERROR ignore"
	}
	return "COPY s (" + strings.Join(w.columns(), ", ") + ") FROM STDIN (" + options + ")"
}

func rejects(batch []sent) bool {
	return slices.ContainsFunc(batch, func(s sent) bool { return s.value == fmt.Sprint(tooHigh) })
}

func (w *world) lines(batch []sent) string {
	var text strings.Builder
	for _, s := range batch {
		fmt.Fprintf(&text, "s,dev=%s value=%s", s.dev, s.value)
		if w.counted {
			fmt.Fprintf(&text, ",n=%di", s.number)
		}
		if w.measure.sentinels {
			fmt.Fprintf(&text, ",quality=%di", s.quality)
		}
		fmt.Fprintf(&text, " %d\n", s.at.UnixNano())
	}
	return text.String()
}

func (w *world) json(batch []sent) string {
	var text strings.Builder
	for _, s := range batch {
		value := strings.Replace(cmp.Or(s.value, "null"), "NaN", `"NaN"`, 1)
		fields := w.fields(s, strconv.Quote(s.dev), strconv.Quote(w.stamp(s.at)), value)
		for i, column := range w.columns() {
			fields[i] = strconv.Quote(column) + ":" + fields[i]
		}
		text.WriteString("{" + strings.Join(fields, ",") + "}\n")
	}
	return text.String()
}

// staleMarker is the NaN by which Prometheus says that a series had no value.
const staleMarker = 0x7ff0000000000002

func writeRequest(batch []sent) string {
	var request []byte
	for _, s := range batch {
		value, err := strconv.ParseFloat(s.value, 64)
		if err != nil {
			value = math.Float64frombits(staleMarker)
		}
		request = append(request, harness.Series(value, s.at.UnixMilli(), "__name__", "s", "dev", s.dev)...)
	}
	return string(snappy.Encode(nil, request))
}

// send puts a batch in by the world's way.
func (b *bench) send(ctx context.Context, to *node, w *world, batch []sent) error {
	parameters := "?db=" + b.schema
	if w.scheduled && w.createdByWay() {
		parameters += fmt.Sprintf("&period=%.0fs", w.period.Seconds())
	}
	onError := "on_error=stop"
	if rejects(batch) {
		onError = "on_error=ignore"
	}
	switch w.way {
	case byCopy:
		_, err := to.conn.CopyFrom(ctx, strings.NewReader(w.csv(batch)), w.copyIn(batch))
		return err
	case byLineProtocol:
		return post(ctx, to, "/write"+parameters+"&"+onError, w.lines(batch), false)
	case byRemoteWrite:
		return post(ctx, to, "/api/v1/write"+parameters, writeRequest(batch), rejects(batch))
	case byHTTP:
		return post(ctx, to, "/ingest/"+b.schema+".s?"+onError, w.json(batch), false)
	case byImport:
		args := []string{"import", "-", "--url", to.server.URL(), "--stream", b.schema + ".s", "--time", "time"}
		if w.bare {
			args = append(args, "--key", "dev", "--period", "none", "--sequence", "none")
		}
		if rejects(batch) {
			args = append(args, "--on-error", "ignore")
		}
		command := harness.Command(b.tb, args...)
		command.Stdin = strings.NewReader(w.csv(batch))
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("lacuna import: %w: %s", err, output)
		}
		return nil
	}
	_, err := to.execute(ctx, w, w.insert(batch))
	return err
}

// post expects success, or else the 400 by which remote write says that it stored the valid samples.
func post(ctx context.Context, to *node, path, body string, partly bool) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+to.server.HTTPAddress+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	if strings.HasPrefix(path, "/api/v1/write") {
		request.Header.Set("Content-Encoding", "snappy")
		request.Header.Set("Content-Type", "application/x-protobuf")
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	text, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode/100 != 2 && (!partly || reply.StatusCode != http.StatusBadRequest) {
		err = fmt.Errorf("%s: %s", reply.Status, text)
	}
	return err
}
