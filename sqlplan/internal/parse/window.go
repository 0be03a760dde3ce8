package parse

import (
	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

func (p *parser) namedWindow() *ast.Window {
	name := p.ident()
	p.expect("as")
	window := p.window()
	window.Name = name.Name
	return window
}

func (p *parser) window() *ast.Window {
	window := &ast.Window{Pos: p.pos()}
	p.expect("(")
	if p.tok.isIdent() && !p.isAny("partition", "range", "rows", "groups") {
		window.Base = p.ident().Name
	}
	if p.accept("partition") {
		p.expect("by")
		window.PartitionBy = commaList(p, p.expr)
	}
	window.OrderBy = p.orderBy()
	if p.isAny("range", "rows", "groups") {
		window.Frame = p.frame()
	}
	p.expect(")")
	return window
}

func (p *parser) frame() *ast.Frame {
	frame := &ast.Frame{Pos: p.pos(), End: ast.FrameBound{Kind: ast.CurrentRow}}
	frame.Mode = ast.FrameMode(p.expectPhrase("range", "rows", "groups"))
	between := p.accept("between")
	startPos, endPos := p.pos(), p.pos()
	frame.Start = p.frameBound()
	if between {
		p.expect("and")
		endPos = p.pos()
		frame.End = p.frameBound()
	}
	refuse := func(pos ast.Pos, message string) {
		p.fail(sqlerr.New(sqlerr.WindowingError, "%s", message).At(pos.Offset()))
	}
	switch start, end := frame.Start.Kind, frame.End.Kind; {
	case start == ast.UnboundedFollowing:
		refuse(startPos, "frame start cannot be UNBOUNDED FOLLOWING")
	case end == ast.UnboundedPreceding:
		refuse(endPos, "frame end cannot be UNBOUNDED PRECEDING")
	case start == ast.CurrentRow && end < start:
		refuse(endPos, "frame starting from current row cannot have preceding rows")
	case end < start && !between:
		refuse(startPos, "frame starting from following row cannot end with current row")
	case end < start:
		refuse(endPos, "frame starting from following row cannot have preceding rows")
	}
	if p.accept("exclude") && !p.accept("no", "others") {
		frame.Exclude = ast.FrameExclusion(p.expectPhrase("current row", "group", "ties"))
	}
	return frame
}

func (p *parser) frameBound() ast.FrameBound {
	switch {
	case p.accept("unbounded", "preceding"):
		return ast.FrameBound{Kind: ast.UnboundedPreceding}
	case p.accept("unbounded", "following"):
		return ast.FrameBound{Kind: ast.UnboundedFollowing}
	case p.accept("current", "row"):
		return ast.FrameBound{Kind: ast.CurrentRow}
	}
	offset := p.expr()
	if p.accept("preceding") {
		return ast.FrameBound{Kind: ast.Preceding, Offset: offset}
	}
	p.expect("following")
	return ast.FrameBound{Kind: ast.Following, Offset: offset}
}
