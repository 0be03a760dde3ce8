package pgwire

import (
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgproto3/v2"

	"lacuna/internal/sqlerr"
	"lacuna/server/internal/port"
	"lacuna/sqlplan"
)

func (c *conn) sendError(err error) {
	failure := sqlerr.From(err)
	c.log.WithLevel(port.LogLevel(failure.Code)).Str("code", string(failure.Code)).Err(failure).Msg("statement failed")
	c.out.Send(c.errorResponse("ERROR", failure))
}

func (c *conn) sendNotice(notice sqlplan.Notice) {
	c.out.Send((*pgproto3.NoticeResponse)(c.errorResponse(notice.Severity, notice.Error)))
	c.out.Flush()
}

func (c *conn) errorResponse(severity string, e *sqlerr.Error) *pgproto3.ErrorResponse {
	response := &pgproto3.ErrorResponse{
		Severity:            severity,
		SeverityUnlocalized: severity,
		Code:                string(e.Code),
		Message:             fieldText(e.Message),
		Detail:              fieldText(e.Detail),
		Hint:                fieldText(e.Hint),
		Where:               fieldText(e.Where),
		TableName:           fieldText(e.Table),
		ColumnName:          fieldText(e.Column),
		ConstraintName:      fieldText(e.Constraint),
		Routine:             e.Routine,
	}
	if before := e.Offset - 1; before >= 0 && before <= len(c.text) && c.text != "" {
		response.Position = int32(utf8.RuneCountInString(c.text[:before]) + 1)
	}
	return response
}

// fieldText makes text that may quote bad input fit for a field that ends at a zero byte.
func fieldText(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}
