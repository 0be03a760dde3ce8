package sqlplan

import (
	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/copyformat"
)

// Client receives what statements produce. Its methods are called one at a time,
// and an error from any of them fails the statement.
type Client interface {
	// Columns announces a result's rows. Query calls it; Execute does not, since
	// the portal has described them already.
	Columns(columns []Column) error
	// Rows delivers rows of the result, or of COPY TO. The batch is valid until it returns.
	Rows(batch *vector.Batch) error
	// CopyOut announces that the rows up to the next Complete are COPY TO's.
	CopyOut(columns []Column, format CopyFormat) error
	// CopyIn reads all the data of COPY FROM and hands it to w.
	CopyIn(w *Writer, format CopyFormat) error
	// Complete ends a statement with its command tag. The tag of an empty query is "".
	Complete(tag string) error
}

// Column describes a column of a result, or of a Writer's batches.
type Column struct {
	Name string
	Type types.Type
	// Table and Number are the OID and attnum of the stored column that it shows, or 0.
	Table  uint32
	Number int16
	// Binary is set on the columns of a FETCH from a BINARY cursor.
	Binary bool

	// mysql is set for a float or a time that is written as MySQL does, with so many decimals.
	mysql    bool
	decimals int
}

// HasOwnText reports whether AppendText differs from the text of the column's type.
func (c Column) HasOwnText() bool { return c.mysql }

// AppendText appends the text of a value that is not NULL.
func (c Column) AppendText(dst []byte, value types.Value, style *types.Style) []byte {
	if c.mysql {
		return builtin.AppendMySQLText(dst, c.Type, value, c.decimals)
	}
	return types.AppendText(dst, c.Type, value, style)
}

// ColumnNames returns the name of each column.
func ColumnNames(columns []Column) []string {
	return lists.Map(columns, func(c Column) string { return c.Name })
}

// ColumnTypes returns the type of each column.
func ColumnTypes(columns []Column) []types.Type {
	return lists.Map(columns, func(c Column) types.Type { return c.Type })
}

// Notice is a message that does not fail the statement.
type Notice struct {
	// Severity is INFO, NOTICE or WARNING.
	Severity string
	*sqlerr.Error
}

// Setting is a setting's name and value.
type Setting struct{ Name, Value string }

// Status is the state of a session's transaction, by its letter in the wire protocol.
type Status byte

// The states of a transaction.
const (
	Idle          Status = 'I'
	InTransaction Status = 'T'
	Failed        Status = 'E'
)

// CopyFormat holds COPY's options, checked and with their defaults filled in.
type CopyFormat = copyformat.Format

// The formats of COPY.
const (
	CopyText    = copyformat.Text
	CopyCSV     = copyformat.CSV
	CopyBinary  = copyformat.Binary
	CopyParquet = copyformat.Parquet
)
