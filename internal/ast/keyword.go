package ast

import (
	"maps"
	"slices"
	"strings"
)

// WordClass tells where a word may stand as a name without quotes.
type WordClass uint8

// PostgreSQL's keyword classes.
const (
	Unreserved   WordClass = iota // any name; also every word that is no keyword
	ColumnWord                    // a column or table, but not a function or type
	FunctionWord                  // a function or type, but not a column or table
	Reserved                      // only a label
)

var wordClasses = classify(map[WordClass]string{
	ColumnWord: `between bigint bit boolean char character coalesce dec decimal exists extract float greatest
		grouping inout int integer interval least national nchar none normalize nullif numeric out overlay position
		precision real row setof smallint substring time timestamp treat trim values varchar xmlattributes xmlconcat
		xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable`,
	FunctionWord: `authorization binary collation concurrently cross current_schema freeze full ilike inner is isnull
		join left like natural notnull outer overlaps right similar tablesample verbose`,
	Reserved: `all analyse analyze and any array as asc asymmetric both case cast check collate column constraint
		create current_catalog current_date current_role current_time current_timestamp current_user default
		deferrable desc distinct do else end except false fetch for foreign from grant group having in initially
		intersect into lateral leading limit localtime localtimestamp not null offset on only or order placing
		primary references returning select session_user some symmetric table then to trailing true union unique
		user using variadic when where window with`,
})

func classify(lists map[WordClass]string) map[string]WordClass {
	classes := map[string]WordClass{}
	for class, list := range lists {
		for word := range strings.FieldsSeq(list) {
			classes[word] = class
		}
	}
	return classes
}

// ClassOf returns the class of a lower-case word.
func ClassOf(word string) WordClass { return wordClasses[word] }

// Keywords lists, in order, the words that are not Unreserved.
func Keywords() []string { return slices.Sorted(maps.Keys(wordClasses)) }

// QuoteIdent quotes a name if it needs quotes, as PostgreSQL's quote_ident does.
func QuoteIdent(name string) string {
	plain := name != "" && ClassOf(name) == Unreserved
	for i := 0; plain && i < len(name); i++ {
		c := name[i]
		plain = 'a' <= c && c <= 'z' || c == '_' || i > 0 && '0' <= c && c <= '9'
	}
	if plain {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuoteString returns text as a standard string literal.
func QuoteString(text string) string {
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// SQL returns the name with the quotes that it needs.
func (n Name) SQL() string {
	if n.Schema == "" {
		return QuoteIdent(n.Name)
	}
	return QuoteIdent(n.Schema) + "." + QuoteIdent(n.Name)
}
