// Package einotools gives a dispatcher's tools to an agent of github.com/cloudwego/eino. It is a module of its own.
//
//	config, err := einotools.Config(ctx, d)
//	agent, err := react.NewAgent(ctx, &react.AgentConfig{ToolCallingModel: model, ToolsConfig: config})
//
// A refusal reaches the model as the tool's result. Images, audio, video and files go as typed parts, and links and
// resources that are text go as text. A question that is answered [dispatch.Later] interrupts the run: see [Reply].
//
// # What is not enforced
//
// Tools that you add to the node pass no gate and no barrier, and do not wait for a question. With [Tools] in place
// of [Config], the model's order is kept only under ExecuteSequentially.
package einotools

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"
	"github.com/eino-contrib/jsonschema"

	"github.com/toolgrade/toolgrade/dispatch"
)

// Config returns a tools node with the tools that d may call now, to which you may add your own. Each call
// goes through d. A refusal or a failure is the tool's result, for the model to read, and does not end the run.
//
// Calls run one by one, since eino can keep the model's order in no other way. Results are typed, so eino
// puts them in a message's UserInputMultiContent, and not in its Content. Structured data is not for
// the model: it is JSON text under "structured", in the first part's Extra.
func Config(ctx context.Context, d *dispatch.Dispatcher) (compose.ToolsNodeConfig, error) {
	infos, err := describe(ctx, d)
	if err != nil {
		return compose.ToolsNodeConfig{}, err
	}
	c := &caller{dispatcher: d}
	config := compose.ToolsNodeConfig{
		ExecuteSequentially: true, UnknownToolsHandler: c.callForText, ToolArgumentsHandler: c.beginTurn,
	}
	for _, info := range infos {
		config.Tools = append(config.Tools, typedTool{caller: c, info: info})
	}
	return config, nil
}

// Tools returns the tools of [Config] for a model or a host that reads only a message's Content. A
// result is text, which says what is left out.
//
// Unless ExecuteSequentially is set, eino starts all of a turn's calls at once, and does not tell a tool
// its place. Trusted reads then overlap and any other call overlaps nothing, in the order in which they
// arrive. So a read that follows an edit may not see it, and a call may run ahead of an earlier one's question.
func Tools(ctx context.Context, d *dispatch.Dispatcher) ([]tool.BaseTool, error) {
	infos, err := describe(ctx, d)
	if err != nil {
		return nil, err
	}
	c := &caller{dispatcher: d}
	var tools []tool.BaseTool
	for _, info := range infos {
		tools = append(tools, textTool{caller: c, info: info})
	}
	return tools, nil
}

// Unknown returns an UnknownToolsHandler for [Tools], which puts the call to d. Without one, eino ends
// the run when a model names a tool that it was not offered, such as one that d denies.
func Unknown(d *dispatch.Dispatcher) func(ctx context.Context, name, args string) (string, error) {
	return (&caller{dispatcher: d}).callForText
}

// describe takes the schemas in the form that is strictest, which every provider takes.
func describe(ctx context.Context, d *dispatch.Dispatcher) ([]*schema.ToolInfo, error) {
	var infos []*schema.ToolInfo
	for _, data := range d.AnthropicTools(ctx) {
		var definition struct {
			Name        string          `json:"name"`
			Description string          `json:"description"`
			Schema      json.RawMessage `json:"input_schema"`
		}
		if err := json.Unmarshal(data, &definition); err != nil {
			return nil, err
		}
		var input jsonschema.Schema
		if err := json.Unmarshal(definition.Schema, &input); err != nil {
			// Eino's type has no room for an older draft's forms, so they pass through it whole.
			input = jsonschema.Schema{}
			if err := json.Unmarshal(definition.Schema, &input.Extras); err != nil {
				return nil, fmt.Errorf("the schema of %s: %w", definition.Name, err)
			}
		}
		infos = append(infos, &schema.ToolInfo{
			Name:        definition.Name,
			Desc:        definition.Description,
			ParamsOneOf: schema.NewParamsOneOfByJSONSchema(&input),
		})
	}
	return infos, nil
}

type textTool struct {
	caller *caller
	info   *schema.ToolInfo
}

func (t textTool) Info(context.Context) (*schema.ToolInfo, error) { return t.info, nil }

func (t textTool) InvokableRun(ctx context.Context, args string, _ ...tool.Option) (string, error) {
	return t.caller.callForText(ctx, t.info.Name, args)
}

type typedTool textTool

func (t typedTool) Info(context.Context) (*schema.ToolInfo, error) { return t.info, nil }

func (t typedTool) InvokableRun(
	ctx context.Context, args *schema.ToolArgument, _ ...tool.Option,
) (*schema.ToolResult, error) {
	outcome, err := t.caller.call(ctx, t.info.Name, args.Text)
	if err != nil {
		return nil, err
	}
	return typedResult(outcome), nil
}

func (c *caller) callForText(ctx context.Context, name, args string) (string, error) {
	outcome, err := c.call(ctx, name, args)
	if err != nil {
		return "", err
	}
	return textResult(outcome), nil
}
