// Package wire frames Model Context Protocol messages without decoding what
// they carry, so that definitions, arguments and results pass through byte for
// byte. It knows both generations of the protocol: the revisions up to
// [Legacy], which open a session with initialize, and [Modern], in which each
// request describes its own sender.
package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgrade/toolgrade/internal/buildinfo"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// The newest revision of each generation.
const (
	Legacy = "2025-11-25"
	Modern = "2026-07-28"
)

// Revisions lists the revisions spoken, newest first.
func Revisions() []string { return []string{Modern, Legacy, "2025-06-18", "2025-03-26", "2024-11-05"} }

// The names in _meta that belong to one hop of the Modern revision.
const (
	MetaVersion      = "io.modelcontextprotocol/protocolVersion"
	MetaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaClient       = "io.modelcontextprotocol/clientInfo"
	MetaServer       = "io.modelcontextprotocol/serverInfo"
	MetaLogLevel     = "io.modelcontextprotocol/logLevel"
	MetaSubscription = "io.modelcontextprotocol/subscriptionId"
)

// The error codes of JSON-RPC and of the protocol.
const (
	CodeParse          = jsonrpc.CodeParseError
	CodeInvalidRequest = jsonrpc.CodeInvalidRequest
	CodeNoMethod       = jsonrpc.CodeMethodNotFound
	CodeInvalidParams  = jsonrpc.CodeInvalidParams
	CodeInternal       = jsonrpc.CodeInternalError
	CodeNoResource     = -32002
	CodeHeader         = -32020
	CodeCapability     = -32021
	CodeVersion        = -32022
	CodeVisitURL       = -32042 // of Legacy only
)

// Error is a JSON-RPC error. It is the official SDK's type.
type Error = jsonrpc.Error

// Errorf returns a JSON-RPC error.
func Errorf(code int64, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsError returns the JSON-RPC error in err's chain, or err as an internal error.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Code: CodeInternal, Message: err.Error()}
}

// Self returns the Implementation object that names this program to a peer.
var Self = sync.OnceValue(func() json.RawMessage {
	return rawjson.Object{
		{Key: "name", Value: rawjson.Quote("toolgrade")},
		{Key: "version", Value: rawjson.Quote(buildinfo.Version())},
	}.JSON()
})

// A Message is a request (Method and ID), a notification (Method alone) or a
// response (Result or Error).
type Message struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  *Error
}

// IsRequest reports whether m awaits a response.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Response returns the answer to the request with the given id.
func Response(id, result json.RawMessage, err error) *Message {
	if err != nil {
		return &Message{ID: id, Error: AsError(err)}
	}
	if result == nil {
		result = json.RawMessage("{}")
	}
	return &Message{ID: id, Result: result}
}

// Key returns an id or a progress token in a form to compare: 7 and "7"
// differ, and two spellings of one string do not.
func Key(id json.RawMessage) string {
	if len(id) > 0 && id[0] == '"' {
		return `"` + rawjson.Unquote(id)
	}
	return string(id)
}

// Parse reads one message, which aliases data. With an error it still returns
// a message, which has the id if one could be read.
func Parse(data []byte) (*Message, *Error) {
	m := new(Message)
	if err := rawjson.CheckSyntax(data); err != nil {
		return m, Errorf(CodeParse, "%v", err)
	}
	o, err := rawjson.Members(data)
	if err != nil {
		return m, Errorf(CodeInvalidRequest, "not a JSON-RPC message: %v", err)
	}
	if id := o.Get("id"); id != nil {
		if kind := rawjson.Kind(id); kind != '"' && kind != '0' {
			return m, Errorf(CodeInvalidRequest, "an id is a string or a number")
		}
		m.ID = id
	}
	if o.TextOf("jsonrpc") != "2.0" {
		return m, Errorf(CodeInvalidRequest, `not a JSON-RPC message: "jsonrpc" is not "2.0"`)
	}
	// Some peers write every member that they know, as null where it has no value,
	// and some repeat the method in a response.
	switch method := o.TextOf("method"); {
	case o.Get("error") != nil:
		m.Error = parseError(o.Get("error"))
	case o.Get("result") != nil:
		m.Result = o.Get("result")
	case method != "" && m.ID == nil && o.Has("id") && !strings.HasPrefix(method, "notifications/"):
		return m, Errorf(CodeInvalidRequest, "a request's id may not be null")
	case method != "":
		m.Method, m.Params = method, o.Get("params")
	case o.Has("result"):
		m.Result = json.RawMessage("null")
	default:
		return m, Errorf(CodeInvalidRequest, "not a JSON-RPC message: it has no method, result or error")
	}
	return m, nil
}

// AnswerID returns the id in text that [Parse] refuses, if that text was plainly meant
// as a response. It is nil for anything else, such as a line of a log.
func AnswerID(text []byte) json.RawMessage {
	o := rawjson.Salvage(text[max(0, bytes.IndexByte(text, '{')):])
	bare := len(o) == 2 && (o.Has("result") || o.Has("error"))
	isMessage := o.Has("jsonrpc") || bare
	if o.Has("method") || !isMessage {
		return nil
	}
	return o.Get("id")
}

// parseError also takes a bare string, and an object with no code.
func parseError(data json.RawMessage) *Error {
	o, _ := rawjson.Members(data)
	e := &Error{Code: CodeInternal, Message: o.TextOf("message"), Data: o.Get("data")}
	if code, err := strconv.ParseInt(string(o.Get("code")), 10, 64); err == nil {
		e.Code = code
	}
	if e.Message == "" {
		e.Message = rawjson.Unquote(data)
	}
	if e.Message == "" {
		e.Message = fmt.Sprintf("error %d", e.Code)
	}
	return e
}

// Line returns m as one line, newline included. Its raw values must be
// well-formed, so a line end inside one is white space, and becomes a blank.
// Bytes that are not UTF-8, on which a peer may hang up, become U+FFFD.
func (m *Message) Line() []byte {
	out := make([]byte, 0, 64+len(m.ID)+len(m.Method)+len(m.Params)+len(m.Result))
	out = append(out, `{"jsonrpc":"2.0"`...)
	if m.ID != nil {
		out = append(append(out, `,"id":`...), m.ID...)
	}
	switch {
	case m.Method != "":
		out = append(append(out, `,"method":`...), rawjson.Quote(m.Method)...)
		if m.Params != nil {
			out = append(append(out, `,"params":`...), m.Params...)
		}
	case m.Error != nil:
		e := rawjson.Object{
			{Key: "code", Value: strconv.AppendInt(nil, m.Error.Code, 10)},
			{Key: "message", Value: rawjson.Quote(m.Error.Message)},
			{Key: "data", Value: m.Error.Data},
		}
		out = append(append(out, `,"error":`...), e.JSON()...)
	default:
		out = append(append(out, `,"result":`...), m.Result...)
	}
	for _, end := range []byte("\n\r") {
		for rest := out; ; {
			i := bytes.IndexByte(rest, end)
			if i < 0 {
				break
			}
			rest[i], rest = ' ', rest[i:]
		}
	}
	if !utf8.Valid(out) {
		out = bytes.ToValidUTF8(out, []byte("\uFFFD"))
	}
	return append(out, '}', '\n')
}
