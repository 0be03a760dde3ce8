package server

import (
	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

const (
	leaseQuery = `SELECT producer, stream, renewed, renewed + lease AS expires FROM lacuna.producers WHERE producer = $1`
	// A producer that declares no source_retention may still have any reading.
	resendQuery = `SELECT g.stream, g.channel, g.first_ts, g.last_ts, g.missing, g.reason,
			greatest(g.first_ts, now() - p.source_retention) AS resend_from
		FROM lacuna.producers p
		JOIN lacuna.channels c ON c.stream = p.stream AND c.producer = p.producer
		JOIN lacuna.gaps g ON g.stream = c.stream AND g.channel = c.channel
		WHERE p.producer = $1 AND g.recoverable IS NOT FALSE AND g.reason <> 'deleted'
		ORDER BY g.first_ts, g.channel`
)

// renew serves POST /producers/{producer}/renew.
func (x *exchange) renew() error {
	name, format, err := x.producer()
	if err != nil {
		return err
	}
	if _, err := x.count("ALTER PRODUCER " + ast.QuoteIdent(name) + " RENEW"); err != nil {
		return err
	}
	return x.answer(format, leaseQuery, []*string{&name})
}

// producerGaps serves GET /producers/{producer}/gaps.
func (x *exchange) producerGaps() error {
	name, format, err := x.producer()
	if err != nil {
		return err
	}
	return x.answer(format, resendQuery, []*string{&name})
}

// producer returns the producer that the path names, and the format of the reply.
func (x *exchange) producer() (string, resultFormat, error) {
	name := x.r.PathValue("producer")
	format, err := x.resultFormat()
	if err == nil {
		_, err = types.Parse(types.Text, name, nil)
	}
	if err != nil {
		return "", nil, err
	}
	found, err := x.count(leaseQuery, &name)
	if err == nil && found == 0 {
		err = sqlerr.New(sqlerr.UndefinedObject, "producer %q does not exist", name)
	}
	return name, format, err
}

// count runs a statement, and keeps only the number of its rows.
func (x *exchange) count(sql string, params ...*string) (int, error) {
	var counter rowCounter
	err := x.run(sql, params, &counter)
	return counter.rows, err
}
