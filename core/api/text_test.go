package api

import (
	"encoding/json"
	"testing"
)

func FuzzTextSurvivesJSON(f *testing.F) {
	for _, seed := range []string{"", "plain", "\xff", "\ufffd", `{"base64":"QQ=="}`, "\x00\u2028"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		data, err := json.Marshal(Text(s))
		var back Text
		if err != nil || json.Unmarshal(data, &back) != nil || string(back) != s {
			t.Errorf("%q became %s, then %q (%v)", s, data, back, err)
		}
	})
}
