package ddl

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/bind"
)

// ParamTypes infers the types of a statement's parameters, from where they are used.
func ParamTypes(host Host, statement ast.Statement) ([]types.Type, error) {
	d, options := definer{host}, host.BindOptions()
	if statement.Source().Params == 0 {
		return options.ParamTypes, nil
	}
	if s, ok := statement.(*ast.CreateTableAs); ok {
		bound, err := bind.Query(s.Query, options)
		if err != nil {
			return nil, err
		}
		return bound.ParamTypes, nil
	}
	uses, err := d.parameterised(statement)
	if err != nil {
		return nil, err
	}
	inferred := make([]types.Type, max(statement.Source().Params, len(options.ParamTypes)))
	copy(inferred, options.ParamTypes)
	for _, use := range uses {
		// Each expression is bound alone, so the parameters that it doesn't use are given a type for the time being.
		options.ParamTypes = make([]types.Type, len(inferred))
		for i := range inferred {
			options.ParamTypes[i] = types.Text
		}
		params := ast.All[*ast.Param](use.expr)
		for _, param := range params {
			options.ParamTypes[param.Number-1] = inferred[param.Number-1]
		}
		bound, err := bind.Expr(use.expr, use.place, options)
		if err != nil {
			return nil, err
		}
		for _, param := range params {
			inferred[param.Number-1] = bound.ParamTypes[param.Number-1]
		}
	}
	for i, t := range inferred {
		if t.OID == 0 {
			return nil, sqlerr.New(sqlerr.IndeterminateDatatype, "could not determine data type of parameter $%d", i+1)
		}
	}
	return inferred, nil
}

type placedExpr struct {
	expr  ast.Expr
	place bind.Standalone
}

// parameterised lists the expressions of a declaration in which parameters are allowed.
func (d definer) parameterised(statement ast.Statement) (uses []placedExpr, err error) {
	addOptions := func(options []ast.Option) {
		for _, option := range options {
			uses = append(uses, placedExpr{option.Expr, valuePlace(optionType(option))})
		}
	}
	addWhere := func(name ast.Name, where *ast.SourceExpr) {
		stream, missing := d.stream(name)
		if missing != nil {
			err = missing
		} else if where != nil {
			uses = append(uses, placedExpr{where.Expr, channelPlace(stream)})
		}
	}
	switch s := statement.(type) {
	case *ast.CreateTable:
		addOptions(s.Options)
	case *ast.CreateAlert:
		addOptions(s.Options)
	case *ast.CreateReceiver:
		addOptions(s.Options)
	case *ast.CreateProducer:
		addWhere(s.Stream, s.Where)
		addOptions(s.Options)
	case *ast.Alter:
		for _, action := range s.Actions {
			switch action := action.(type) {
			case *ast.SetOptions:
				addOptions(action.Options)
			case *ast.Expect:
				addWhere(s.Name, action.Where)
				place := valuePlace(types.TimestampTZ)
				if action.Recurs != "" {
					place = valuePlace(types.Text)
				}
				uses = append(uses, placedExpr{action.From, place}, placedExpr{action.Until, place})
			}
		}
	}
	return slices.DeleteFunc(uses, func(use placedExpr) bool { return use.expr == nil }), err
}
