package workspace

import (
	"errors"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// ProblemIn returns err as a problem in a file, at the line that err names if it names one.
func ProblemIn(source string, err error, reader hint.Audience) contract.Problem {
	p := contract.Problem{Severity: contract.SeverityError, Source: source, Message: err.Error(), Hint: reader.Next(err)}
	if at, ok := errors.AsType[*tomlfile.Error](err); ok {
		p.Source = at.Source()
		p.Message = at.Err.Error()
	}
	return p
}
