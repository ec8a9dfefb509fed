package dispatch_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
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
	return filteredResult(t, result, err, edit)
}

func filteredResult(t *testing.T, result contract.Result, err error, edits ...func(*dispatch.Output)) dispatch.Outcome {
	tool := contract.Must(contract.Builtin("look", readOnly,
		func(context.Context, json.RawMessage) (contract.Result, error) { return result, err }))
	config := dispatch.Config{Gate: allowAll, Tools: []contract.Tool{tool}}
	for _, edit := range edits {
		config.Filters = append(config.Filters, func(_ context.Context, _ dispatch.Record, out dispatch.Output) (dispatch.Output, error) {
			edit(&out)
			return out, nil
		})
	}
	d, _ := build(t, config)
	return d.Batch(t.Context(), []dispatch.Call{call("look", "{}")})[0]
}

func mask(text string) string {
	return strings.NewReplacer("SECRET", "***", "秘密", "***").Replace(text)
}

func dropStructured(out *dispatch.Output) { out.Result.Structured = nil }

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
		"a glued secret": {of(`{"type":"text","text":"cardSECRET"}`) + `,"structuredContent":{"k":"SECRET"}`, maskText, "SECRET"},
		"a number, whose mask is no JSON": {
			of(`{"type":"text","text":"4111"}`, sayBlock) + `,"structuredContent":{"k":4111}`,
			func(o *dispatch.Output) { o.Result.Text = strings.ReplaceAll(o.Result.Text, "4111", "***") }, "4111",
		},
		"a copy of the data": {
			of(`{"type":"text","text":"{\"k\": \"SECRET\"}"}`) + `,"structuredContent":{"k":"SECRET"}`, maskStructured, "SECRET",
		},
		"data beside an image": {of(imageBlock) + `,"structuredContent":{"k":"SECRET"}`, dropStructured, "SECRET"},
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

func TestAFilterOfTextReachesWordsThatAreNotInIt(t *testing.T) {
	long := "BEGIN SECRET" + strings.Repeat(".", 5000) + " END"
	blocks := regexp.MustCompile(`BEGIN.*END|^SECRET=`)
	maskBlocks := func(o *dispatch.Output) { o.Result.Text = blocks.ReplaceAllString(o.Result.Text, "***") }
	named := pixels
	named.URI = "a:SECRET"
	link := contract.Part{Kind: contract.LinkPart, URI: "a:1", MIMEType: "text/plain; k=SECRET"}
	for name, c := range map[string]struct {
		result contract.Result
		err    error
		edit   func(*dispatch.Output)
	}{
		"stdout and stderr": {contract.Result{Text: "out SECRET"}, errors.New("exit status 1: err SECRET"), maskText},
		"only an error":     {contract.Result{}, errors.New("bad key SECRET"), maskText},
		"a lost connection": {contract.Result{}, fmt.Errorf("%w: SECRET", contract.ErrLost), maskText},
		"a line's start":    {contract.Result{}, errors.New("SECRET=1"), maskBlocks},
		"a clipped quote":   {contract.Result{Text: long}, errors.New(long[:4096]), maskBlocks},
		"a refusal":         {contract.Result{Text: "ok", Refused: []string{"write SECRET"}}, nil, maskText},
		"parts' fields":     {contract.Result{Parts: []contract.Part{named, link}}, nil, maskText},
	} {
		out := filteredResult(t, c.result, c.err, c.edit)
		all := fmt.Sprintf("%v %#v", out.Err, out.Result)
		if strings.Contains(all, "SECRET") || !strings.Contains(all, "***") || !errors.Is(out.Err, c.err) {
			t.Errorf("%s: got %.300s", name, all)
		}
	}
}

func TestAnEditLeavesWhatItIsNotAbout(t *testing.T) {
	const prose, data = "3 orders are open. SECRET", `{"open":3,"key":"SECRET"}`
	type edits = []func(*dispatch.Output)
	wrap := func(o *dispatch.Output) { o.Result.Text = "<" + o.Result.Text + ">" }
	trim := func(o *dispatch.Output) { o.Result.Text = o.Result.Text[:min(len(o.Result.Text), 8)] }
	maskData := func(o *dispatch.Output) { o.Result.Structured = []byte(mask(string(o.Result.Structured))) }
	for name, c := range map[string]struct {
		text               string
		edits              edits
		wantText, wantData string
	}{
		"a wrap":                    {prose, edits{wrap}, "<" + prose + ">", data},
		"a trim":                    {prose, edits{trim}, "3 orders", data},
		"an edit of the data":       {prose, edits{maskData}, prose, mask(data)},
		"only data, wrapped":        {"", edits{wrap}, "<" + data + ">", data},
		"only data, trimmed":        {"", edits{trim}, data[:8], data},
		"only data, dropped":        {"", edits{dropStructured}, "", ""},
		"wrapped, and then dropped": {"", edits{wrap, dropStructured}, "<>", ""},
		"wrapped, and then masked":  {"", edits{wrap, maskData}, "<" + mask(data) + ">", mask(data)},
		"a copy, trimmed":           {data, edits{trim}, data[:8], ""},
		"a copy, with data dropped": {data, edits{dropStructured}, data, ""},
	} {
		got := filteredResult(t, contract.Result{Text: c.text, Structured: []byte(data)}, nil, c.edits...).Result
		if got.Text != c.wantText || string(got.Structured) != c.wantData {
			t.Errorf("%s: %q, with %s", name, got.Text, got.Structured)
		}
	}
	if got := filteredResult(t, contract.Result{}, errors.New("no"), wrap).Err; got.Error() != "look failed: no" {
		t.Errorf("a wrap made the error %q", got)
	}
}

func TestAServersPartsKeepTheirPlacesAndItsData(t *testing.T) {
	unedited := func(*dispatch.Output) {}
	got := filtered(t, `{"structuredContent":{"n":1},"content":[`+imageBlock+`]}`, unedited).Content()
	if diff := cmp.Diff([]contract.Part{words(`{"n":1}`), pixels}, got); diff != "" {
		t.Error(diff)
	}
	const quote = "[image image/png]"
	got = filtered(t, `{"content":[{"type":"text","text":"`+quote+`"},`+sayBlock+`,`+imageBlock+`]}`, maskText).Content()
	if len(got) != 2 || got[0].Text != quote+"\nthe key is ***" || string(got[1].Data) != "PIXELS" {
		t.Errorf("with a quoted note: %q", got)
	}
}
