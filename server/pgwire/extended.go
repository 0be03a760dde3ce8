package pgwire

import (
	"context"
	"fmt"

	"github.com/jackc/pgproto3/v2"

	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

func (c *conn) parse(message *pgproto3.Parse) error {
	if err := types.CheckEncoding(message.Query); err != nil {
		return err
	}
	c.text = message.Query
	params := make([]types.Type, len(message.ParameterOIDs))
	for i, oid := range message.ParameterOIDs {
		if oid != types.Unknown.OID {
			params[i].OID = oid
		}
	}
	if _, err := c.session.Prepare(message.Name, message.Query, params); err != nil {
		return err
	}
	c.out.Send(&pgproto3.ParseComplete{})
	return nil
}

func (c *conn) bind(message *pgproto3.Bind) error {
	statement, err := c.session.Statement(message.PreparedStatement)
	if err != nil {
		return err
	}
	c.text = statement.Text
	if err := checkBind(message, statement); err != nil {
		return err
	}
	style := c.session.Style()
	params := make([]types.Value, len(statement.Params))
	for i, data := range message.Parameters {
		params[i], err = parseParameter(statement.Params[i], data, formatOf(message.ParameterFormatCodes, i), style)
		if err != nil {
			return parameterError(err, message.DestinationPortal, i)
		}
	}
	if _, err := c.session.Bind(message.DestinationPortal, statement, params, message.ResultFormatCodes); err != nil {
		return err
	}
	c.out.Send(&pgproto3.BindComplete{})
	return nil
}

func checkBind(message *pgproto3.Bind, statement *sqlplan.Statement) error {
	given, formats, results := len(message.Parameters), len(message.ParameterFormatCodes), len(message.ResultFormatCodes)
	switch {
	case formats > 1 && formats != given:
		return sqlerr.New(sqlerr.ProtocolViolation, "bind message has %d parameter formats but %d parameters", formats, given)
	case given != len(statement.Params):
		return sqlerr.New(sqlerr.ProtocolViolation, `bind message supplies %d parameters, but prepared statement "%s" requires %d`,
			given, message.PreparedStatement, len(statement.Params))
	case statement.Columns != nil && results > 1 && results != len(statement.Columns):
		return sqlerr.New(sqlerr.ProtocolViolation, "bind message has %d result formats but query has %d columns", results, len(statement.Columns))
	}
	for _, codes := range [][]int16{message.ParameterFormatCodes, message.ResultFormatCodes} {
		for _, code := range codes {
			if code != pgproto3.TextFormat && code != pgproto3.BinaryFormat {
				return sqlerr.New(sqlerr.InvalidParameterValue, "unsupported format code: %d", code)
			}
		}
	}
	return nil
}

// formatOf reads a list of format codes, in which none means text and one stands for all.
func formatOf(codes []int16, i int) int16 {
	switch {
	case len(codes) == 1:
		return codes[0]
	case i < len(codes):
		return codes[i]
	}
	return pgproto3.TextFormat
}

func parseParameter(t types.Type, data []byte, format int16, style *types.Style) (types.Value, error) {
	switch {
	case data == nil:
		return types.Null, nil
	case format == pgproto3.BinaryFormat:
		return types.ParseBinary(t, data)
	}
	text := string(data)
	if err := types.CheckEncoding(text); err != nil {
		return types.Null, err
	}
	return types.Parse(t, text, style)
}

func parameterError(err error, portal string, index int) error {
	failure := sqlerr.From(err)
	failure.Where = fmt.Sprintf("unnamed portal parameter $%d", index+1)
	if portal != "" {
		failure.Where = fmt.Sprintf(`portal "%s" parameter $%d`, portal, index+1)
	}
	return failure
}

func (c *conn) describe(message *pgproto3.Describe) error {
	switch message.ObjectType {
	case 'S':
		statement, err := c.session.Statement(message.Name)
		if err != nil {
			return err
		}
		oids := lists.Map(statement.Params, func(t types.Type) uint32 { return t.OID })
		c.out.Send(&pgproto3.ParameterDescription{ParameterOIDs: oids})
		c.describeRows(statement.Columns, nil)
	case 'P':
		portal, err := c.session.Portal(message.Name)
		if err != nil {
			return err
		}
		c.describeRows(portal.Columns, portal.Formats)
	default:
		return sqlerr.New(sqlerr.ProtocolViolation, "invalid DESCRIBE message subtype %d", message.ObjectType)
	}
	return nil
}

func (c *conn) describeRows(columns []sqlplan.Column, formats []int16) {
	if columns == nil {
		c.out.Send(&pgproto3.NoData{})
		return
	}
	c.out.Send(rowDescription(columns, formats))
}

func (c *conn) execute(ctx context.Context, message *pgproto3.Execute) error {
	portal, err := c.session.Portal(message.Portal)
	if err != nil {
		return err
	}
	c.text = portal.Text
	c.results.expect(portal.Columns, portal.Formats)
	run := c.session.Execute
	if c.in.SyncIsNext() {
		run = c.session.ExecuteLast
	}
	// The limit is signed on the wire, and a negative one means none.
	suspended, err := run(ctx, portal, max(0, int64(int32(message.MaxRows))), &c.results)
	if err == nil && suspended {
		c.out.Send(&pgproto3.PortalSuspended{})
	}
	return err
}

func (c *conn) close(message *pgproto3.Close) error {
	switch message.ObjectType {
	case 'S':
		c.session.CloseStatement(message.Name)
	case 'P':
		c.session.ClosePortal(message.Name)
	default:
		return sqlerr.New(sqlerr.ProtocolViolation, "invalid CLOSE message subtype %d", message.ObjectType)
	}
	c.out.Send(&pgproto3.CloseComplete{})
	return nil
}
