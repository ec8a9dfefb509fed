package dispatch_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/content"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

const (
	imageBlock = `{"type":"image","mimeType":"image/png","data":"UElYRUxT"}` // PIXELS
	sayBlock   = `{"type":"text","text":"the key is SECRET"}`
)

var pixels = contract.Part{Kind: contract.ImagePart, MIMEType: "image/png", Data: []byte("PIXELS")}

func words(text string) contract.Part { return contract.Part{Kind: contract.TextPart, Text: text} }

func blobBlock(mimeType, data string) string {
	return fmt.Sprintf(`{"type":"resource","resource":{"uri":"file:///a","mimeType":%q,"blob":%q}}`,
		mimeType, base64.StdEncoding.EncodeToString([]byte(data)))
}

// filtered returns what a filter makes of a server's answer.
func filtered(t *testing.T, answer string, edit func(*dispatch.Output)) dispatch.Outcome {
	members, err := rawjson.Members([]byte(answer))
	testenv.OK(t, err)
	result, err := content.FromMCP(members)
	testenv.OK(t, err)
	result.MCP = []byte(answer)
	if members.Has("isError") {
		err = errors.New(result.Text)
	}
	tool := contract.Must(contract.Builtin("look", readOnly,
		func(context.Context, json.RawMessage) (contract.Result, error) { return result, err }))
	filter := func(_ context.Context, _ dispatch.Record, out dispatch.Output) (dispatch.Output, error) {
		edit(&out)
		return out, nil
	}
	d, _ := build(t, dispatch.Config{Gate: allowAll, Tools: []contract.Tool{tool}, Filters: []dispatch.Filter{filter}})
	return d.Batch(t.Context(), []dispatch.Call{call("look", "{}")})[0]
}

func mask(text string) string {
	return strings.NewReplacer("SECRET", "***", "秘密", "***").Replace(text)
}

func maskText(out *dispatch.Output) { out.Result.Text = mask(out.Result.Text) }

func TestAFilterThatEditsTextKeepsTheRest(t *testing.T) {
	out := filtered(t, `{"structuredContent":{"rows":3},"content":[`+sayBlock+`,`+imageBlock+`,
		{"type":"text","text":"and"}, {"type":"audio","mimeType":"audio/wav","data":"V0FWRQ=="},
		{"type":"resource_link","uri":"note:1","name":"one"}, {"type":"resource","resource":{"uri":"note:2","text":"two"}}]}`,
		maskText)
	want := []contract.Part{
		words("the key is ***"), pixels, words("and"),
		{Kind: contract.AudioPart, MIMEType: "audio/wav", Data: []byte("WAVE")},
		{Kind: contract.LinkPart, URI: "note:1"},
		{Kind: contract.ResourcePart, URI: "note:2", Text: "two"},
	}
	if diff := cmp.Diff(want, out.Content()); diff != "" || string(out.Result.Structured) != `{"rows":3}` {
		t.Errorf("%s, with %s", diff, out.Result.Structured)
	}
}

func TestNoOtherFormUndoesARedaction(t *testing.T) {
	of := func(blocks ...string) string { return `"content":[` + strings.Join(blocks, ",") + `]` }
	said := of(sayBlock, imageBlock)
	maskStructured := func(o *dispatch.Output) { o.Result.Structured = []byte(mask(string(o.Result.Structured))) }
	dropParts := func(o *dispatch.Output) {
		o.Result.Parts = slices.DeleteFunc(o.Result.Parts, func(contract.Part) bool { return true })
	}
	for name, c := range map[string]struct {
		members string
		edit    func(*dispatch.Output)
		gone    string
	}{
		"a link":            {of(`{"type":"resource_link","uri":"https://a.test/?k=SECRET"}`), maskText, "SECRET"},
		"a link's name":     {of(sayBlock, `{"type":"resource_link","uri":"a:1","name":"SECRET"}`), maskText, "SECRET"},
		"a resource's text": {of(`{"type":"resource","resource":{"uri":"a:1","text":"SECRET"}}`), maskText, "SECRET"},
		"a resource's URI":  {of(`{"type":"resource","resource":{"uri":"a:SECRET","text":"b"}}`), maskText, "SECRET"},
		"text as a blob":    {of(blobBlock("application/octet-stream", "k=SECRET")), maskText, "SECRET"},
		"an SVG":            {of(blobBlock("image/svg+xml", "<svg>SECRET</svg>")), maskText, "SECRET"},
		"a PDF of the text": {of(sayBlock, blobBlock("application/pdf", "%PDF SECRET")), maskText, "SECRET"},
		"structured data":   {said + `,"structuredContent":{"key":"SECRET"}`, maskText, "SECRET"},
		"escaped data":      {said + `,"structuredContent":{"key":"\u0053ECRET"}`, maskText, "ECRET"},
		"text with no spaces": {
			of(`{"type":"text","text":"鍵は秘密です"}`) + `,"structuredContent":{"k":"秘密"}`, maskText, "秘密",
		},
		"the text of data":     {said + `,"structuredContent":{"key":"SECRET"}`, maskStructured, "SECRET"},
		"an error that quotes": {said + `,"isError":true`, maskText, "SECRET"},
		"the text of an error": {said + `,"isError":true`, func(o *dispatch.Output) { o.Error = mask(o.Error) }, "SECRET"},
		"all but the MCP form": {
			said + `,"structuredContent":{"key":"SECRET"}`,
			func(o *dispatch.Output) { o.Result.MCP = []byte(mask(string(o.Result.MCP))) }, "SECRET",
		},
		"the image of a withheld text": {said, func(o *dispatch.Output) { o.Result.Text = "withheld" }, "PIXELS"},
		"the image of a dropped form":  {said, func(o *dispatch.Output) { o.Result.MCP = nil }, "PIXELS"},
		"one of two images": {
			of(imageBlock, `{"type":"image","mimeType":"image/png","data":"QQ=="}`),
			func(o *dispatch.Output) { o.Result.Text = pixels.String() }, "PIXELS",
		},
		"the text of a part":   {of(`{"type":"resource","resource":{"uri":"a:1","text":"SECRET"}}`), dropParts, "SECRET"},
		"an image in the data": {said + `,"structuredContent":` + imageBlock, dropParts, "UElYRUxT"},
	} {
		everything := func(out dispatch.Outcome) string {
			all := fmt.Sprintf("%s %s %s %v", out.Text(), out.Result.Structured, out.Result.MCP, out.Err)
			for _, part := range out.Content() {
				all += part.String() + string(part.Data)
			}
			return all
		}
		if all := everything(filtered(t, "{"+c.members+"}", func(*dispatch.Output) {})); !strings.Contains(all, c.gone) {
			t.Errorf("%s: with no edit, %s lacks %s", name, all, c.gone)
		}
		if all := everything(filtered(t, "{"+c.members+"}", c.edit)); strings.Contains(all, c.gone) {
			t.Errorf("%s: got %s", name, all)
		}
	}
}

func TestStructuredDataFollowsItsIndentedCopy(t *testing.T) {
	out := filtered(t, `{"structuredContent":{"k":"SECRET"},"content":[{"type":"text","text":"{ \"k\": \"SECRET\" }"}]}`, maskText)
	if string(out.Result.Structured) != `{ "k": "***" }` {
		t.Errorf("got %s", out.Result.Structured)
	}
}

func TestAFilterThatBuildsANewResultKeepsItsText(t *testing.T) {
	out := filtered(t, `{"content":[{"type":"resource","resource":{"uri":"a:1","text":"b"}}]}`,
		func(o *dispatch.Output) { o.Result = contract.Result{Text: o.Result.Text} })
	if out.Text() != "[resource a:1]\nb" {
		t.Errorf("got %q", out.Text())
	}
}

func TestABuiltInsPartsAreInItsText(t *testing.T) {
	link := contract.Part{Kind: contract.LinkPart, URI: "a:SECRET"}
	draw := contract.Must(contract.Func("draw", readOnly, func(context.Context, struct{}) (contract.Result, error) {
		return contract.Result{Text: "two", Parts: []contract.Part{pixels, pixels, link}}, nil
	}))
	filter := func(_ context.Context, _ dispatch.Record, out dispatch.Output) (dispatch.Output, error) {
		maskText(&out)
		return out, nil
	}
	d, _ := build(t, dispatch.Config{Gate: allowAll, Tools: []contract.Tool{draw}, Filters: []dispatch.Filter{filter}})
	got := d.Batch(t.Context(), []dispatch.Call{call("draw", "{}")})[0].Content()
	if diff := cmp.Diff([]contract.Part{words("two"), pixels, pixels, words("[resource_link a:***]")}, got); diff != "" {
		t.Error(diff)
	}
}
