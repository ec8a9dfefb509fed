package uv

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
)

var resolved = lazy.Regexp(`(?m)^[\w.-]+==(\S+)`)

// Latest returns the version that uvx would now take of a tool that it is asked for with @latest. It is
// "" for any other, and where the index gives no answer. empty is a folder to work in.
func (p Plan) Latest(ctx context.Context, uv gather.Installer, empty string) string {
	const file = "requirements.in"
	if !p.isLatest || os.WriteFile(filepath.Join(empty, file), []byte(p.from), 0o600) != nil {
		return ""
	}
	args := []string{"pip", "compile", file, "--no-deps", "--no-python-downloads", "--project=" + p.settingsFolder()}
	for _, name := range []string{"--no-build", "--refresh"} {
		if !p.has(name) { // uv takes none twice
			args = append(args, name)
		}
	}
	if python := p.value("--python"); python != "" {
		args = append(args, "--python="+python)
	}
	uv.Env = append(slices.Clip(uv.Env), "UV_HTTP_RETRIES=0", fmt.Sprint("UV_HTTP_TIMEOUT=", gather.Patience.Seconds()))
	printed, err := uv.Output(ctx, empty, append(args, p.flags(source)...)...)
	if m := resolved.FindStringSubmatch(printed); err == nil && m != nil {
		return m[1]
	}
	return ""
}
