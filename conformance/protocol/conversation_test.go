package protocol

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"lacuna/conformance/internal/harness"
	"lacuna/internal/testpg"
)

// TestConversations sends each conversation in testdata to Lacuna and to PostgreSQL,
// on a new connection, and holds that they answer with the same messages.
//
// A conversation starts with "= name". Then each line is a message; strings are in Go's syntax:
//
//	Query SQL...
//	Parse "name" "SQL" OID...
//	Bind "portal" "statement" PARAMETER... [-> RESULT_FORMAT...]    "text", 0xBINARY or NULL
//	Describe S|P "name"      Close S|P "name"      Execute "portal" [LIMIT]
//	CopyData "data"          CopyFail "why"        Raw TYPE "body"
//	Sync                     Flush                 CopyDone
func TestConversations(t *testing.T) {
	t.Parallel()
	lacuna := harness.Start(t, harness.Options{}).Address
	oracle := fmt.Sprintf("127.0.0.1:%d", testpg.New(t, testpg.Options{}).Port)
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no conversations: %v", err)
	}
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, conversation := range strings.Split("\n"+string(source), "\n= ")[1:] {
			name, script, _ := strings.Cut(conversation, "\n")
			t.Run(name, func(t *testing.T) {
				messages := append(parseMessages(t, script), &pgproto3.Terminate{})
				answer := func(address string) string {
					c := connect(t, address)
					c.send(messages...)
					return c.until("closed")
				}
				compare(t, answer(lacuna), answer(oracle))
			})
		}
	}
}

// compare shows the answers from a little before their first difference.
func compare(t *testing.T, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	gotLines, wantLines, same := strings.Split(got, "\n"), strings.Split(want, "\n"), 0
	for same < min(len(gotLines), len(wantLines)) && gotLines[same] == wantLines[same] {
		same++
	}
	excerpt := func(lines []string) string { return strings.Join(lines[max(0, same-3):min(len(lines), same+4)], "\n") }
	t.Errorf("message %d differs; Lacuna:\n%s\nPostgreSQL:\n%s", same+1, excerpt(gotLines), excerpt(wantLines))
}

func parseMessages(t *testing.T, script string) (messages []message) {
	for line := range strings.Lines(script) {
		kind, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch kind {
		case "", "#":
		case "Query":
			messages = append(messages, &pgproto3.Query{String: rest})
		default:
			messages = append(messages, parseMessage(t, kind, tokens(rest)))
		}
	}
	return messages
}

func tokens(text string) (all []string) {
	for text != "" {
		token, err := strconv.QuotedPrefix(text)
		if err != nil {
			token, _, _ = strings.Cut(text, " ")
		}
		all, text = append(all, token), strings.TrimSpace(text[len(token):])
	}
	return all
}

func parseMessage(t *testing.T, kind string, args []string) message {
	check := func(err error) {
		if err != nil {
			t.Fatalf("%s %v: %v", kind, args, err)
		}
	}
	text := func(token string) string {
		unquoted, err := strconv.Unquote(token)
		check(err)
		return unquoted
	}
	number := func(token string) int {
		n, err := strconv.Atoi(token)
		check(err)
		return n
	}
	switch kind {
	case "Parse":
		parse := &pgproto3.Parse{Name: text(args[0]), Query: text(args[1])}
		for _, oid := range args[2:] {
			parse.ParameterOIDs = append(parse.ParameterOIDs, uint32(number(oid)))
		}
		return parse
	case "Bind":
		bind := &pgproto3.Bind{DestinationPortal: text(args[0]), PreparedStatement: text(args[1])}
		arrow := slices.Index(append(args, "->"), "->")
		for _, token := range args[2:arrow] {
			value, format := []byte(nil), int16(0)
			if digits, binary := strings.CutPrefix(token, "0x"); binary {
				var err error
				value, err = hex.AppendDecode([]byte{}, []byte(digits))
				check(err)
				format = 1
			} else if token != "NULL" {
				value = []byte(text(token))
			}
			bind.Parameters, bind.ParameterFormatCodes = append(bind.Parameters, value), append(bind.ParameterFormatCodes, format)
		}
		for _, format := range args[min(arrow+1, len(args)):] {
			bind.ResultFormatCodes = append(bind.ResultFormatCodes, int16(number(format)))
		}
		return bind
	case "Describe":
		return &pgproto3.Describe{ObjectType: args[0][0], Name: text(args[1])}
	case "Close":
		return &pgproto3.Close{ObjectType: args[0][0], Name: text(args[1])}
	case "Execute":
		return &pgproto3.Execute{Portal: text(args[0]), MaxRows: uint32(number(append(args, "0")[1]))}
	case "CopyData":
		return &pgproto3.CopyData{Data: []byte(text(args[0]))}
	case "CopyFail":
		return &pgproto3.CopyFail{Message: text(args[0])}
	case "Raw":
		return framed(args[0], text(args[1]))
	case "Sync":
		return &pgproto3.Sync{}
	case "Flush":
		return &pgproto3.Flush{}
	case "CopyDone":
		return &pgproto3.CopyDone{}
	}
	t.Fatalf("unknown message %s", kind)
	return nil
}
