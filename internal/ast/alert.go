package ast

// CreateAlert is CREATE [OR REPLACE] ALERT name [WITH (options)] AS query.
type CreateAlert struct {
	Span
	Name                 Name
	Replace, IfNotExists bool
	Options              []Option
	Query                *Query
	QueryText            string
}

// CreateReceiver is CREATE RECEIVER name WITH (options).
type CreateReceiver struct {
	Span
	Name        Ident
	IfNotExists bool
	Options     []Option
}
