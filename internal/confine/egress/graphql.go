package egress

import (
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// errStored is for a request that names its operation, whose text the server has.
var errStored = errors.New("it may name a stored GraphQL operation, which can't be checked")

// checkGraphQLPost returns nil if each operation in the body is a query.
func checkGraphQLPost(req *http.Request, query []field) error {
	// Some servers prefer an operation in the URL to the one in the body.
	if slices.ContainsFunc(query, func(f field) bool { return choosesOperation(f.name) }) {
		return errors.New("it has a GraphQL operation in its URL as well as a body")
	}
	kind, parameters, err := mime.ParseMediaType(strings.Join(req.Header["Content-Type"], ","))
	charset := strings.ToLower(parameters["charset"])
	delete(parameters, "charset")
	// A server that decodes the body in another way could find another operation in it.
	plainJSON := err == nil && kind == "application/json" && len(parameters) == 0
	inUTF8 := charset == "" || charset == "utf-8"
	if !plainJSON || !inUTF8 {
		return errors.New("a GraphQL request is checked only as application/json, in UTF-8")
	}
	body, err := readBody(req)
	if err != nil {
		return err
	}
	if err := rawjson.Check(body); err != nil { // which refuses a repeated key too
		return fmt.Errorf("its body is not clear JSON: %w", err)
	}
	batch, err := rawjson.Elements(body)
	if err != nil {
		batch = [][]byte{body}
	}
	for _, one := range batch {
		if err := checkGraphQLObject(one); err != nil {
			return err
		}
	}
	return nil
}

// choosesOperation reports whether some server takes a parameter for an operation's text, or the name of a stored one.
func choosesOperation(name string) bool {
	name = bare(name)
	switch name {
	case "query", "id", "docid", "documentid", "queryid", "operationid", "hash", "queryhash", "shahash":
		return true
	}
	return strings.HasPrefix(name, "extensions")
}

// checkGraphQLObject admits only the members of the GraphQL-over-HTTP specification, in
// their exact case: any other could choose the operation in place of "query".
func checkGraphQLObject(data []byte) error {
	members, err := rawjson.Split(data)
	if err != nil {
		return errors.New("its body is not a GraphQL request")
	}
	for _, m := range members {
		if !slices.Contains([]string{"query", "variables", "operationName", "extensions"}, m.Key) {
			return errStored
		}
	}
	if extensions := members.Get("extensions"); extensions != nil && string(extensions) != "null" {
		all, err := rawjson.Split(extensions)
		if err != nil || slices.ContainsFunc(all, func(m rawjson.Member) bool { return m.Key != "clientLibrary" }) {
			return errStored
		}
	}
	document, ok := members.Text("query")
	if !ok {
		return errStored
	}
	operation, _ := members.Text("operationName")
	return checkDocument(document, operation)
}

// checkGraphQLFields judges a request with no body. A server may answer on more paths than
// the entry lists, so a mutation is refused on every path, and a stored operation on those.
func checkGraphQLFields(query []field, onListedPath bool) error {
	for _, f := range query {
		switch {
		case bare(f.name) == "query":
			err := checkDocument(f.value, "")
			// Elsewhere the parameter may be a search. Text that is unclear here may still be a mutation to the server.
			mayMutate := strings.Contains(f.value, "mutation") && strings.Contains(f.value, "{")
			mustBeClear := onListedPath || mayMutate
			unclear := err != nil && mustBeClear
			if errors.Is(err, errNotAQuery) || unclear {
				return err
			}
		case onListedPath && choosesOperation(f.name), strings.Contains(f.value, "persistedQuery"):
			return errStored
		}
	}
	return nil
}

var errNotAQuery = errors.New("this tool may only read, and a GraphQL operation in it is not a query")

// maxTokens bounds the parser's time and depth.
const maxTokens = 50_000

// checkDocument returns nil if the document has queries only, and among them the one that is asked for.
func checkDocument(document, operation string) error {
	// Parsers disagree on whether these end a comment.
	if strings.ContainsAny(strings.ReplaceAll(document, "\r\n", "\n"), "\r\u0085\u2028\u2029") {
		return errors.New("its GraphQL has a line break that servers read in different ways")
	}
	parsed, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: document}, maxTokens)
	if err != nil {
		return errors.New("its GraphQL does not parse")
	}
	for _, op := range parsed.Operations {
		if op.Operation != ast.Query {
			return errNotAQuery
		}
	}
	// An operation that is not in the text is one that the server has stored, which can't be checked.
	namedElsewhere := operation != "" && parsed.Operations.ForName(operation) == nil
	if len(parsed.Operations) == 0 || namedElsewhere {
		return errStored
	}
	return nil
}
