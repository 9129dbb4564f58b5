package server

import (
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"hutch/core/web"
	"hutch/internal/jsonsize"
	"hutch/internal/limits"
)

var (
	boundedJSON = huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: unmarshal}
	formats     = map[string]huma.Format{"application/json": boundedJSON, "json": boundedJSON}
)

// unmarshal counts a body's values before any is made.
func unmarshal(data []byte, into any) error {
	if jsonsize.Over(data, limits.RequestValues, nil) {
		return fmt.Errorf("it has over %d values; send fewer", limits.RequestValues)
	}
	return huma.DefaultJSONFormat.Unmarshal(data, into)
}

// tidyRefusal keeps huma's refusal of a body small, which would name each wrong value and repeat it.
func tidyRefusal(ctx huma.Context, _ string, answer any) (any, error) {
	const named = 10
	if refused, is := answer.(*huma.ErrorModel); is {
		if refused.Status == http.StatusRequestEntityTooLarge { // a body of no stated length, which the router could not judge
			refused.Detail = web.TooLarge(ctx.Operation().MaxBodyBytes).Error()
		}
		refused.Errors = refused.Errors[:min(len(refused.Errors), named)]
		for _, e := range refused.Errors {
			e.Value = nil
		}
	}
	return answer, nil
}
