package httpapi

import (
	"bytes"
	"encoding/json"
	"mime"
	"net/http"
	"strings"

	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/server/internal/parquetout"
	"lacuna/sqlplan"
)

// query serves POST /query.
func (x *exchange) query() error {
	if statement, isInfluxQL := x.influxQL(); isInfluxQL {
		x.answerInfluxQL(statement)
		return nil
	}
	format, err := x.resultFormat()
	if err != nil {
		return err
	}
	sql, params, err := readQuery(x.r.Header.Get("Content-Type"), x.content)
	if err != nil {
		return err
	}
	if _, err := types.Parse(types.Text, sql, nil); err != nil {
		return err
	}
	x.text = sql
	if subscribes, err := x.session.Subscribes(sql); err != nil {
		return err
	} else if subscribes && x.r.Header.Get(pageHeader) != "" {
		x.w.Header().Set("Upgrade", "websocket") // at socketPath
		x.w.WriteHeader(http.StatusUpgradeRequired)
		return nil
	} else if subscribes {
		format = &eventsFormat{}
		x.share.release() // it runs for ever, and must not keep other queries out
	}
	return x.answer(format, sql, params)
}

// readQuery reads SQL, or JSON with SQL and its parameters. A parameter is text, or nil for NULL.
func readQuery(contentType string, body []byte) (sql string, params []*string, err error) {
	if mediaType, _, _ := mime.ParseMediaType(contentType); mediaType != "application/json" {
		return string(bytes.TrimPrefix(body, []byte("\uFEFF"))), nil, nil
	}
	var request struct {
		SQL    string            `json:"sql"`
		Params []json.RawMessage `json:"params"`
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return "", nil, sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid JSON in the body: %w", err).
			WithHint(`Send {"sql": "...", "params": [...]}, or plain SQL with another Content-Type.`)
	}
	for _, raw := range request.Params {
		var text *string
		if json.Unmarshal(raw, &text) != nil {
			text = new(string(raw))
		}
		params = append(params, text)
	}
	return request.SQL, params, nil
}

func (x *exchange) resultFormat() (resultFormat, error) {
	p := x.parameters()
	word, accepted := p.word("format", "json", "csv", "parquet", "events"), x.r.Header.Get("Accept")
	switch {
	case word == "csv", word == "" && strings.Contains(accepted, "text/csv"):
		return csvFormat{}, p.finish()
	case word == "parquet", word == "" && strings.Contains(accepted, parquetout.ContentType):
		return &parquetFormat{}, p.finish()
	case word == "events", word == "" && strings.Contains(accepted, "text/event-stream"):
		return &eventsFormat{}, p.finish()
	}
	return &jsonFormat{}, p.finish()
}

// run runs statements, or one statement with its parameters, and commits.
func (x *exchange) run(sql string, params []*string, client sqlplan.Client) error {
	if len(params) == 0 {
		return x.session.Query(x.r.Context(), sql, client)
	}
	statement, err := x.session.Prepare("", sql, nil)
	if err != nil {
		return err
	}
	if len(params) != len(statement.Params) {
		return sqlerr.New(sqlerr.UndefinedParameter, "%d parameters were given, but the statement requires %d", len(params), len(statement.Params))
	}
	values := make([]types.Value, len(params))
	for i, text := range params {
		if text == nil {
			continue
		}
		if values[i], err = types.Parse(statement.Params[i], *text, x.session.Style()); err != nil {
			return sqlerr.From(err).WithDetail("This is the value of $%d.", i+1)
		}
	}
	portal, err := x.session.Bind("", statement, values, nil)
	if err == nil && portal.Columns != nil {
		err = client.Columns(portal.Columns)
	}
	if err == nil {
		_, err = x.session.ExecuteLast(x.r.Context(), portal, 0, client)
	}
	return err
}

// answer runs SQL and replies with its result. It returns an error only if nothing has been sent.
func (x *exchange) answer(format resultFormat, sql string, params []*string) error {
	result := &resultWriter{x: x, format: format, control: http.NewResponseController(x.w)}
	x.onNotice = result.notice
	defer result.stopKeepingAlive()
	err := x.run(sql, params, result)
	if err == nil && x.session.Status() != sqlplan.Idle {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "the transaction was left open, and is rolled back").
			WithHint("Each request has a session of its own. End the text with COMMIT.")
	}
	return result.finish(err)
}

// noCopy is the part of a sqlplan.Client that HTTP has other routes for.
type noCopy struct{}

func (noCopy) CopyOut([]sqlplan.Column, sqlplan.CopyFormat) error {
	return sqlerr.Unsupported("COPY TO over HTTP").WithHint("Send the query itself, with ?format=csv.")
}

func (noCopy) CopyIn(*sqlplan.Writer, sqlplan.CopyFormat) error {
	return sqlerr.Unsupported("COPY FROM over HTTP").WithHint("Send the rows to /ingest/{stream}.")
}

type rowCounter struct {
	noCopy
	rows int
}

func (*rowCounter) Columns([]sqlplan.Column) error { return nil }
func (*rowCounter) Complete(string) error          { return nil }

func (c *rowCounter) Rows(batch *vector.Batch) error {
	c.rows += batch.Len
	return nil
}
