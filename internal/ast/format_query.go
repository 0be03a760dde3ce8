package ast

// FormatQuery returns a query as one line in PostgreSQL's dialect that parses back to the same tree.
func FormatQuery(query *Query) string {
	var p printer
	p.query(query)
	return p.String()
}

func (p *printer) subquery(query *Query) {
	p.write("(")
	p.query(query)
	p.write(")")
}

func (p *printer) idents(open string, idents []Ident) {
	if len(idents) > 0 {
		list(p, open, idents, ")", func(ident Ident) { p.write(QuoteIdent(ident.Name)) })
	}
}

func (p *printer) query(q *Query) {
	if q.With != nil {
		p.write("WITH ")
		p.writeIf(q.With.Recursive, "RECURSIVE ")
		list(p, "", q.With.CTEs, " ", p.cte)
	}
	p.body(q.Body)
	if q.History != nil {
		p.history(q.History)
	}
	p.orderBy(" ", q.OrderBy)
	if q.WithTies {
		p.write(" FETCH FIRST ")
		p.parenthesized(q.Limit)
		p.write(" ROWS WITH TIES")
	} else {
		p.clause(" LIMIT ", q.Limit)
	}
	p.clause(" OFFSET ", q.Skip)
	for _, locking := range q.Locking {
		p.write(" FOR ", locking.Strength)
		if len(locking.Of) > 0 {
			list(p, " OF ", locking.Of, "", func(name Name) { p.write(name.SQL()) })
		}
		p.writeIf(locking.Wait != "", " "+locking.Wait)
	}
}

func (p *printer) cte(cte *CTE) {
	p.write(QuoteIdent(cte.Name))
	p.idents("(", cte.Columns)
	p.write(" AS ")
	p.writeIf(cte.Materialized == MaterializeNever, "NOT ")
	p.writeIf(cte.Materialized != MaterializeDefault, "MATERIALIZED ")
	if cte.Write != nil {
		p.write("(", cte.Write.Source().Text, ")")
	} else {
		p.subquery(cte.Query)
	}
}

func (p *printer) body(body QueryBody) {
	switch b := body.(type) {
	case *Query:
		p.subquery(b)
	case *Values:
		list(p, "VALUES ", b.Rows, "", func(row []Expr) { list(p, "(", row, ")", p.expr) })
	case *SetOp:
		for i, input := range b.Inputs {
			p.writeIf(i > 0, " "+string(b.Kind)+" ")
			p.writeIf(i > 0 && b.All, "ALL ")
			p.subquery(input)
		}
	case *Select:
		p.selectBody(b)
	}
}

func (p *printer) selectBody(s *Select) {
	p.write("SELECT")
	p.writeIf(s.Distinct, " DISTINCT")
	if len(s.DistinctOn) > 0 {
		list(p, " ON (", s.DistinctOn, ")", p.expr)
	}
	p.writeIf(len(s.Targets) > 0, " ")
	list(p, "", s.Targets, "", func(target Target) {
		p.expr(target.Expr)
		p.writeIf(target.Alias != "", " AS "+QuoteIdent(target.Alias))
	})
	if len(s.From) > 0 {
		list(p, " FROM ", s.From, "", p.table)
	}
	p.clause(" WHERE ", s.Where)
	if len(s.GroupBy) > 0 {
		p.write(" GROUP BY ")
		p.writeIf(s.GroupDistinct, "DISTINCT ")
		list(p, "", s.GroupBy, "", p.expr)
	}
	p.clause(" HAVING ", s.Having)
	if len(s.Windows) > 0 {
		list(p, " WINDOW ", s.Windows, "", func(window *Window) {
			p.write(QuoteIdent(window.Name), " AS ")
			p.window(window)
		})
	}
}

func (p *printer) history(h *History) {
	switch h.Kind {
	case HistoryDuration:
		p.clause(" WITH HISTORY ", h.Duration)
	case HistoryRange:
		p.clause(" WITH HISTORY FROM ", h.From)
		p.clause(" TO ", h.To)
	case HistoryAll:
		p.write(" WITH HISTORY ALL")
	case HistoryRows:
		p.clause(" WITH HISTORY ", h.Rows)
		p.write(" ROWS")
	case HistoryLatest:
		p.write(" WITH LATEST")
	}
	p.clause(" ENDING ", h.Ending)
	p.writeIf(h.Answers == AnswersCertain, " ANSWERS CERTAIN")
	p.writeIf(h.Answers == AnswersWithImpossible, " ANSWERS WITH IMPOSSIBLE")
}

func (p *printer) orderBy(before string, items []SortItem) {
	if len(items) == 0 {
		return
	}
	list(p, before+"ORDER BY ", items, "", func(item SortItem) {
		p.expr(item.Expr)
		p.writeIf(item.Desc, " DESC")
		p.writeIf(item.Nulls == NullsFirst, " NULLS FIRST")
		p.writeIf(item.Nulls == NullsLast, " NULLS LAST")
	})
}

func (p *printer) window(w *Window) {
	if w.Bare {
		p.write(QuoteIdent(w.Base))
		return
	}
	p.write("(")
	opened := p.Len()
	space := func() string {
		if p.Len() == opened {
			return ""
		}
		return " "
	}
	switch w.Base {
	case "":
	case "partition", "range", "rows", "groups":
		p.write(`"`, w.Base, `"`)
	default:
		p.write(QuoteIdent(w.Base))
	}
	if len(w.PartitionBy) > 0 {
		list(p, space()+"PARTITION BY ", w.PartitionBy, "", p.expr)
	}
	p.orderBy(space(), w.OrderBy)
	if frame := w.Frame; frame != nil {
		p.write(space(), string(frame.Mode), " BETWEEN ")
		p.frameBound(frame.Start)
		p.write(" AND ")
		p.frameBound(frame.End)
		p.writeIf(frame.Exclude != ExcludeNoOthers, " EXCLUDE "+string(frame.Exclude))
	}
	p.write(")")
}

func (p *printer) frameBound(bound FrameBound) {
	p.clause("", bound.Offset)
	p.write([...]string{
		UnboundedPreceding: "UNBOUNDED PRECEDING", Preceding: " PRECEDING", CurrentRow: "CURRENT ROW",
		Following: " FOLLOWING", UnboundedFollowing: "UNBOUNDED FOLLOWING",
	}[bound.Kind])
}

func (p *printer) alias(alias *Alias) {
	if alias != nil {
		p.write(" AS ", QuoteIdent(alias.Name))
		p.idents("(", alias.Columns)
	}
}

func (p *printer) table(table TableExpr) {
	switch t := table.(type) {
	case *TableRef:
		p.write(t.Name.SQL())
		if t.Window != nil {
			p.clause(" [RANGE ", t.Window.Range)
			p.clause(" [ROWS ", t.Window.Rows)
			p.write("]")
		}
		p.alias(t.Alias)
	case *SubqueryRef:
		p.writeIf(t.Lateral, "LATERAL ")
		p.subquery(t.Query)
		p.alias(t.Alias)
	case *FunctionRef:
		p.functionRef(t)
	case *Join:
		p.writeIf(t.Alias != nil, "(")
		p.join(t)
		p.writeIf(t.Alias != nil, ")")
		p.alias(t.Alias)
	}
}

func (p *printer) functionRef(f *FunctionRef) {
	p.writeIf(f.Lateral, "LATERAL ")
	p.writeIf(len(f.Calls) > 1, "ROWS FROM (")
	list(p, "", f.Calls, "", func(call Expr) {
		if cast, ok := call.(*Cast); ok {
			p.clause("CAST(", cast.Arg)
			p.write(" AS ", cast.Type.String(), ")")
		} else {
			p.expr(call)
		}
	})
	p.writeIf(len(f.Calls) > 1, ")")
	p.writeIf(f.Ordinality, " WITH ORDINALITY")
	if f.ColumnTypes == nil {
		p.alias(f.Alias)
		return
	}
	p.write(" AS ")
	p.writeIf(f.Alias.Name != "", QuoteIdent(f.Alias.Name))
	p.write("(")
	for i, column := range f.Alias.Columns {
		p.writeIf(i > 0, ", ")
		p.write(QuoteIdent(column.Name), " ", f.ColumnTypes[i].String())
	}
	p.write(")")
}

func (p *printer) join(j *Join) {
	p.table(j.Left)
	p.writeIf(j.Natural, " NATURAL")
	p.write(" ", string(j.Kind), " JOIN ")
	right, nested := j.Right.(*Join)
	nested = nested && right.Alias == nil
	p.writeIf(nested, "(")
	p.table(j.Right)
	p.writeIf(nested, ")")
	p.clause(" ON ", j.On)
	p.idents(" USING (", j.Using)
	p.writeIf(j.UsingAlias != "", " AS "+QuoteIdent(j.UsingAlias))
}
