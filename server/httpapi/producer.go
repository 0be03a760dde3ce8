package httpapi

import (
	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

const (
	leaseQuery  = `SELECT producer, stream, renewed, renewed + lease AS expires FROM lacuna.producers WHERE producer = $1`
	resendQuery = `SELECT stream, channel, first_ts, last_ts, missing, first_number, last_number
		FROM lacuna.resends WHERE producer = $1 ORDER BY first_ts, channel`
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
